// When each probe runs. It only publishes results; the core decides what they mean.
#pragma once

#include <array>

#include "duty.hpp"
#include "probe.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {

class Prober {
 public:
  Prober(Agent& agent, std::function<void(const policy::Probed&)> publish);
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;
  ~Prober();

  // `started` tells whether the startup probe has passed.
  void follow(bool started);
  // For when something has just been mended.
  void probe_readiness_now();
  void report(const Report& report) const;

 private:
  // Two lanes, so that a write that is stuck never delays the liveness probe.
  struct Lane {
    explicit Lane(Loop& loop) : worker(loop) {}

    policy::ProbeKind kind = policy::ProbeKind::startup;
    std::shared_ptr<Probe> probe;
    Subscription timer;
    bool under_way = false;
    Worker worker;
  };

  struct Outcome {
    bool good = false;
    std::chrono::duration<double> latency{};
    std::int64_t revision = 0;
  };

  void begin(Lane& lane, policy::ProbeKind kind);
  static void end(Lane& lane);
  void send(Lane& lane);

  Agent& agent_;
  std::function<void(const policy::Probed&)> publish_;
  host::ProcessId target_;
  config::Endpoint endpoint_;
  bool started_ = false;
  bool announced_ = false;
  std::array<std::optional<Outcome>, 3> outcomes_;
  Lane life_;
  Lane writes_;
};

}  // namespace etcd_agent::daemon
