#include "prober.hpp"

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::daemon {

Prober::Prober(Agent& agent, std::function<void(const policy::Probed&)> publish)
    : agent_(agent), publish_(std::move(publish)), life_(agent.loop), writes_(agent.loop) {}

Prober::~Prober() {
  end(life_);
  end(writes_);
}

void Prober::follow(bool started) {
  const control::Records& records = agent_.situation.records;
  const host::ProcessId target =
      records.wanted() && records.etcd_runs() ? records.launch.process : host::ProcessId{};
  const config::Endpoint& endpoint = records.launch.started ? records.launch.started->endpoint : endpoint_;
  if (target == target_ && endpoint == endpoint_ && started == started_ && announced_ == records.serving()) {
    return;
  }
  target_ = target;
  endpoint_ = endpoint;
  started_ = started;
  announced_ = records.serving();
  outcomes_ = {};
  end(life_);
  end(writes_);
  if (target.pid != 0) {
    begin(life_, started ? policy::ProbeKind::liveness : policy::ProbeKind::startup);
    if (started) {
      begin(writes_, policy::ProbeKind::readiness);
    }
  }
}

void Prober::probe_readiness_now() {
  if (writes_.probe && !writes_.under_way) {
    send(writes_);
  }
}

void Prober::begin(Lane& lane, policy::ProbeKind kind) {
  lane.kind = kind;
  lane.probe = std::make_shared<Probe>(agent_.situation.records.launch, agent_.runtime.site().state_dir);
  lane.timer =
      agent_.loop.after(policy::rules_for(agent_.config.probes, kind).delay, [this, &lane] { send(lane); });
}

void Prober::end(Lane& lane) {
  if (lane.probe) {
    lane.probe->cancel();
  }
  lane.probe.reset();
  lane.timer.reset();
  lane.under_way = false;
}

void Prober::send(Lane& lane) {
  lane.timer.reset();
  lane.under_way = true;
  const config::Probe rules = policy::rules_for(agent_.config.probes, lane.kind);
  lane.worker.submit([this, &lane, probe = lane.probe, kind = lane.kind, rules]() -> Callback {
    const auto sent = std::chrono::steady_clock::now();
    const policy::ProbeResult result = probe->run(kind, rules);
    const Outcome outcome{.good = result.answer == policy::ProbeResult::Answer::good,
                          .latency = std::chrono::steady_clock::now() - sent,
                          .revision = probe->revision()};
    return [this, &lane, probe, kind, result, outcome, period = rules.period] {
      if (probe == lane.probe) {
        lane.under_way = false;
        outcomes_.at(std::to_underlying(kind)) = outcome;
        lane.timer = agent_.loop.at(result.sent + period, [this, &lane] { send(lane); });
        publish_({.pid = target_.pid, .kind = kind, .result = result});
      }
    };
  });
}

void Prober::report(const Report& report) const {
  constexpr std::array names{"startup", "liveness", "readiness"};
  report.json["probes"] = Json::object();
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    if (const auto& outcome = outcomes_[kind]) {
      report.json["probes"][names[kind]] = {{"ok", outcome->good},
                                            {"latency_seconds", outcome->latency.count()}};
      if (outcome->revision > 0) {
        report.json["revision"] = outcome->revision;
      }
    }
  }
}

}  // namespace etcd_agent::daemon
