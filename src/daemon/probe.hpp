// One probe of one etcd. It blocks for up to the probe's timeout.
#pragma once

#include "etcd_agent/certs/watch.hpp"
#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/records.hpp"

namespace etcd_agent::daemon {

class Probe {
 public:
  // The configuration accepted in `state_dir` is read only to explain a failure.
  Probe(const control::Launch& launch, Path state_dir);

  policy::ProbeResult run(policy::ProbeKind kind, const config::Probe& rules);
  // etcd's, as the last read gave it; 0 before one has succeeded.
  [[nodiscard]] std::int64_t revision() const { return revision_; }
  // From any thread.
  void cancel() { cancellation_.cancel(); }

 private:
  policy::ProbeResult ask(policy::ProbeKind kind, const config::Probe& rules);
  policy::ProbeResult ask_over_http(policy::ProbeKind kind, const config::Probe& rules);
  [[nodiscard]] policy::ProbeResult interpret(const client::CallError& error) const;
  policy::Excuse find_excuse();
  void blame_cluster(policy::ProbeKind kind, policy::ProbeResult& result) const;

  struct Sample {
    host::Activity activity;
    Instant at;
  };

  host::ProcessId process_;
  bool is_member_;
  bool has_served_;
  bool has_listened_;  // at the endpoint; an adopted etcd may be somewhere else
  config::Endpoint endpoint_;
  Path state_dir_;
  certs::Watch certificates_{state_dir_};
  client::Cancellation cancellation_;
  client::Etcd etcd_;
  std::int64_t revision_ = 0;
  std::optional<Sample> earlier_;  // at the last silence, if nothing has answered since
};

}  // namespace etcd_agent::daemon
