#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "loop.hpp"

namespace etcd_agent::daemon {

// A thread for calls that block for a bounded time, one after another. Never for the volume, where they may
// not return. Declare it last in its owner, so that it is joined first.
class Worker {
 public:
  explicit Worker(Loop& loop) : loop_(loop) {}

  // `work` runs on the thread, and what it returns then runs on the loop.
  void submit(std::function<Callback()> work);

 private:
  void serve(const std::stop_token& stop);

  Loop& loop_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::function<Callback()>> queue_;
  std::jthread thread_;  // started by the first submit
};

}  // namespace etcd_agent::daemon
