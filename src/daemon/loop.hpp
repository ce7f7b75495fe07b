// The daemon's one event loop. Nothing that runs on it may block.
#pragma once

#include <functional>
#include <memory>

#include "etcd_agent/base/time.hpp"

namespace boost::asio {
class io_context;
}

namespace etcd_agent::daemon {

using Callback = std::function<void()>;

// Dropping or replacing it cancels the callback, also from inside that callback.
using Subscription = std::shared_ptr<void>;

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  void run();
  void stop();

  [[nodiscard]] Subscription at(Instant when, Callback callback);
  [[nodiscard]] Subscription after(Duration delay, Callback callback) {
    return at(now() + delay, std::move(callback));
  }
  // Each time. The descriptor stays the caller's.
  [[nodiscard]] Subscription on_readable(int fd, Callback callback);
  [[nodiscard]] Subscription on_signal(int number, Callback callback);
  // The only member that other threads may call.
  void post(Callback callback);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

}  // namespace etcd_agent::daemon
