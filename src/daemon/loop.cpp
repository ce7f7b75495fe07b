#include "loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "etcd_agent/base/fd.hpp"

namespace etcd_agent::daemon {
namespace {

namespace asio = boost::asio;

template <class Source>
struct Waiter {
  Source source;
  Callback callback;
};

// Asio reuses a closed descriptor's state, so an event that was still queued for it can wake the next one.
template <class Source>
bool is_ready(const Source& source) {
  if constexpr (requires { source->native_handle(); }) {
    return wait_readable(source->native_handle(), now());
  } else {
    return true;
  }
}

// Waits, calls back, and if `repeat` waits again, for as long as someone holds the subscription.
template <class Source, class Wait>
void arm(const std::shared_ptr<Waiter<Source>>& waiter, Wait wait, bool repeat) {
  wait(waiter->source,
       [weak = std::weak_ptr(waiter), wait, repeat](const boost::system::error_code& error, auto...) {
         if (const auto alive = weak.lock(); alive && !error) {
           if (is_ready(alive->source)) {
             alive->callback();
           }
           if (repeat && alive.use_count() > 1) {
             arm(alive, wait, repeat);
           }
         }
       });
}

template <class Source, class Wait>
Subscription subscribe(Callback callback, Wait wait, bool repeat, asio::io_context& context, auto argument) {
  auto waiter = std::make_shared<Waiter<Source>>(Source(context, argument), std::move(callback));
  arm(waiter, wait, repeat);
  return waiter;
}

constexpr auto wait_plainly = [](auto& source, auto handler) { source->async_wait(std::move(handler)); };

// signal_set cannot be moved.
template <class T>
struct Boxed : std::unique_ptr<T> {
  Boxed(asio::io_context& context, auto argument)
      : std::unique_ptr<T>(std::make_unique<T>(context, argument)) {}
};

}  // namespace

Loop::Loop() : context_(std::make_unique<asio::io_context>(1)) {}

Loop::~Loop() = default;

void Loop::run() { context_->run(); }

void Loop::stop() { context_->stop(); }

Subscription Loop::at(Instant when, Callback callback) {
  if (when == never) {
    return nullptr;
  }
  return subscribe<Boxed<asio::steady_timer>>(std::move(callback), wait_plainly, false, *context_,
                                              asio::steady_timer::time_point(when));
}

Subscription Loop::on_readable(int fd, Callback callback) {
  using Descriptor = asio::posix::stream_descriptor;
  const auto wait = [](auto& source, auto handler) {
    source->async_wait(Descriptor::wait_read, std::move(handler));
  };
  // Asio closes what it is given, and must not see the caller's number closed or reused under it.
  return subscribe<Boxed<Descriptor>>(std::move(callback), wait, true, *context_,
                                      ::fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

Subscription Loop::on_signal(int number, Callback callback) {
  return subscribe<Boxed<asio::signal_set>>(std::move(callback), wait_plainly, true, *context_, number);
}

void Loop::post(Callback callback) { asio::post(*context_, std::move(callback)); }

}  // namespace etcd_agent::daemon
