#include "worker.hpp"

namespace etcd_agent::daemon {

void Worker::submit(std::function<Callback()> work) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(work));
  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }
  wake_.notify_one();
}

void Worker::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const auto work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    if (Callback then = work()) {
      loop_.post(std::move(then));
    }
    lock.lock();
  }
}

}  // namespace etcd_agent::daemon
