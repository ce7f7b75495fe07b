// The adapter around the pure core: records and probe results in, effects out.
#pragma once

#include "etcd_agent/host/changes.hpp"
#include "prober.hpp"

namespace etcd_agent::daemon {

class Supervisor {
 public:
  // `changed` is called after agent.situation has changed.
  Supervisor(Agent& agent, host::Changes record_changes, Callback changed);

  void refresh();
  // While there is one, the host files may be missing, so the role starts nothing.
  void set_install_problem(std::string problem) { install_problem_ = std::move(problem); }
  void probe_now() { prober_.probe_readiness_now(); }
  void report(const Report& report) const { prober_.report(report); }

 private:
  // Refreshes when a process ends, which writes no record.
  struct Deathwatch {
    host::ProcessId process;
    Subscription subscription;
  };

  void watch(Deathwatch& watch, host::ProcessId process);
  void feed(const policy::Event& event, bool records_changed = false);
  void announce(const policy::Status& status, policy::State before);
  void carry_out(policy::Effect effect);

  Agent& agent_;
  host::Changes record_changes_;
  Callback changed_;
  std::string install_problem_;
  policy::Supervision supervision_;
  Subscription records_;
  Subscription tick_;
  Deathwatch etcd_watch_;
  Deathwatch operation_watch_;
  Prober prober_;
  Worker effects_;
};

}  // namespace etcd_agent::daemon
