// From probe results to a verdict on one etcd process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "etcd_agent/config/config.hpp"
#include "etcd_agent/policy/state.hpp"

namespace etcd_agent::policy {

enum class ProbeKind : std::uint8_t { startup, liveness, readiness };

// What /proc offers as the cause of a silence.
enum class Excuse : std::uint8_t { none, disk_wait, cpu_starved, busy, blocked };

struct ProbeResult {
  enum class Answer : std::uint8_t {
    good,
    impaired,  // something that no restart cures: an alarm, no quorum, the probe's own TLS or auth
    silent,
    leaving,  // it has served, and has closed its port: it is shutting down
  };
  Answer answer = Answer::good;
  std::string detail;
  Excuse excuse = Excuse::none;
  Instant sent{};
};

// One probe's run of results.
struct Streak {
  int failures = 0;  // since it last counted as good
  int successes = 0;
  ProbeResult last_failure;
  std::optional<Instant> silent_since;
  int unexcused = 0;  // silences in a row that /proc does not explain
  Instant unexcused_since{};
};

struct Health {
  Streak startup;
  Streak liveness;
  Streak readiness;
  bool started = false;  // the startup probe has passed
};

[[nodiscard]] const config::Probe& rules_for(const config::Probes& rules, ProbeKind kind);
void record(Health& health, const config::Probes& rules, ProbeKind kind, const ProbeResult& result);

struct Verdict {
  Status status;
  bool hung = false;           // a restart would cure it
  Instant changes_at = never;  // with no further result
};

// `pause` names the agent's own work that silences etcd for a while, if any.
[[nodiscard]] Verdict judge(const Health& health, const config::Probes& rules, std::string_view pause,
                            Instant now);

// From a single probe whose timeout was the short deadline.
[[nodiscard]] Status judge_once(const ProbeResult& result, std::string_view pause);

}  // namespace etcd_agent::policy
