// Background work beside supervision: backups, space, certificates and the like.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/control/runtime.hpp"
#include "etcd_agent/host/child.hpp"
#include "loop.hpp"

namespace etcd_agent::daemon {

struct Situation {
  bool takes_backups = true;  // in a cluster, one member does
  policy::Status status;
  control::Records records;  // when serving(), launch.started has the endpoint, version and database
};

// What a duty adds to `status`.
struct Report {
  Json& json;  // add one key of your own

  void line(std::string_view label, std::string_view text) const;
  void warn(std::string_view text) const;
};

using OnFinished = std::function<void(const Result<host::Finished>&)>;
using Reply = std::function<void(const Result<Json>&)>;

// A child's output, or why it failed or could not be run.
Result<std::string> output_from(const Result<host::Finished>& finished, std::string_view name);
// Empty if etcd-agent succeeded. Otherwise all that it said, since problems may come one a line.
[[nodiscard]] std::string complaints_of(const Result<host::Finished>& finished);

struct ChildOptions {
  Duration timeout = 1min;
  bool touches_volume = false;  // then it runs only while etcd is wanted, and a stop kills it
  bool idle_priority = false;
  std::string input;
};

// What the daemon offers its duties. Only for the loop's thread.
class Agent {
 public:
  Agent(Loop& event_loop, config::Config first_config);

  // Dropping the subscription kills the child. `done` is called later, never from inside these.
  [[nodiscard]] Subscription run_command(host::Command command, const ChildOptions& options, OnFinished done);
  // `etcd-agent ARGUMENTS`, on the accepted configuration.
  [[nodiscard]] Subscription run_verb(const Strings& arguments, const ChildOptions& options, OnFinished done);
  // Logs it too.
  void record_event(std::string_view kind, std::string_view text) const;

  Loop& loop;
  config::Config config;  // replaced by a reload
  const control::Runtime runtime;
  Situation situation;
  std::function<Json()> full_status;
  Callback update_duties;  // after one of them has changed the situation
  Callback probe_now;      // after one of them has mended something

 private:
  std::vector<std::shared_ptr<void>> children_;
};

class Duty {
 public:
  Duty() = default;
  Duty(const Duty&) = delete;
  Duty& operator=(const Duty&) = delete;
  virtual ~Duty() = default;

  // Called at the start, and whenever the situation or the configuration may have changed.
  virtual void update() = 0;
  virtual void report(const Report& /*report*/) const {}
  // Whether this duty takes a request from the control socket. If so it calls `reply` once, now or later.
  virtual bool handle(const std::string& /*verb*/, const Json& /*request*/, const Reply& /*reply*/) {
    return false;
  }
};

}  // namespace etcd_agent::daemon
