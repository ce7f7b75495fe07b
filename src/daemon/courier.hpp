#pragma once

#include <map>

#include "duty.hpp"
#include "etcd_agent/client/reply.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {

struct Notice {
  std::string json;                              // a request's body, or a command's input
  std::map<std::string, std::string> variables;  // for a command
};

// Takes one notice at a time to a command or a URL, off the loop. Destroying it abandons the notice.
class Courier {
 public:
  using Done = std::function<void(const Result<>&)>;

  explicit Courier(Agent& agent) : agent_(agent), worker_(agent.loop) {}
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier() { cancellation_->cancel(); }

  [[nodiscard]] bool busy() const { return static_cast<bool>(done_); }
  // `done` is called later, on the loop.
  void deliver(const config::Recipient& recipient, Notice notice, Done done);

 private:
  void run(const config::Recipient& recipient, Notice notice);
  void post(const config::Recipient& recipient, Notice notice);
  void finish(const Result<>& outcome);

  Agent& agent_;
  Done done_;
  Subscription child_;
  std::shared_ptr<client::Cancellation> cancellation_ = std::make_shared<client::Cancellation>();
  Worker worker_;
};

}  // namespace etcd_agent::daemon
