#include "etcd_agent/policy/probes.hpp"

#include <array>

#include "etcd_agent/base/units.hpp"

namespace etcd_agent::policy {
namespace {

using Answer = ProbeResult::Answer;

std::string explain_silence(std::string_view symptom, const ProbeResult& result, std::string_view pause) {
  constexpr std::array causes{"", "it is waiting for its disk", "it is starved of CPU", "it is busy",
                              "it is behind a firewall rule"};
  if (!pause.empty()) {
    return fmt::format("{}: a {} is under way", symptom, pause);
  }
  const std::string cause =
      result.excuse == Excuse::none ? result.detail : causes.at(std::to_underlying(result.excuse));
  return cause.empty() ? std::string(symptom) : fmt::format("{}: {}", symptom, cause);
}

// What one probe's failures mean.
struct Reading {
  const Streak& streak;
  int threshold;
  std::string_view symptom;
  Duration hang_after;
};

std::optional<Verdict> judge_streak(const Reading& reading, Duration stall_after, std::string_view pause,
                                    Instant now) {
  const Streak& streak = reading.streak;
  if (streak.failures > 0 && streak.last_failure.answer == Answer::leaving) {
    return Verdict{.status = {State::stopping, "etcd has closed its port, and is shutting down"}};
  }
  if (streak.failures < reading.threshold) {
    return std::nullopt;
  }
  if (streak.last_failure.answer == Answer::impaired) {
    return Verdict{.status = {State::degraded, streak.last_failure.detail}};
  }
  const std::string reason = explain_silence(reading.symptom, streak.last_failure, pause);
  Verdict verdict{.status = {State::degraded, reason}};
  const auto is_past = [&](Instant deadline) {
    verdict.changes_at = now < deadline ? std::min(verdict.changes_at, deadline) : verdict.changes_at;
    return now >= deadline;
  };
  if (pause.empty() && streak.unexcused >= reading.threshold &&
      is_past(streak.unexcused_since + reading.hang_after)) {
    verdict.hung = true;
    verdict.status = {State::failed, fmt::format("{}, so it is hung", reason)};
  } else if (streak.silent_since && is_past(*streak.silent_since + stall_after)) {
    verdict.status = {State::failed,
                      fmt::format("{}, and has been for over {}. A restart would not help; mend the "
                                  "cause or fail over",
                                  reason, format_duration(stall_after))};
  }
  return verdict;
}

void extend(Streak& streak, const config::Probe& rules, const ProbeResult& result) {
  if (result.answer != Answer::silent) {
    streak.silent_since.reset();
  } else if (!streak.silent_since) {
    streak.silent_since = result.sent;
  }
  if (result.answer != Answer::silent || result.excuse != Excuse::none) {
    streak.unexcused = 0;
  } else if (streak.unexcused++ == 0) {
    streak.unexcused_since = result.sent;
  }
  if (result.answer != Answer::good) {
    ++streak.failures;
    streak.successes = 0;
    streak.last_failure = result;
    return;
  }
  streak.successes = std::min(streak.successes + 1, rules.successes);
  if (streak.successes == rules.successes || streak.failures < rules.failures) {
    streak.failures = 0;
  }
}

}  // namespace

const config::Probe& rules_for(const config::Probes& rules, ProbeKind kind) {
  return *std::array{&rules.startup, &rules.liveness, &rules.readiness}.at(std::to_underlying(kind));
}

void record(Health& health, const config::Probes& rules, ProbeKind kind, const ProbeResult& result) {
  Streak& streak =
      *std::array{&health.startup, &health.liveness, &health.readiness}.at(std::to_underlying(kind));
  extend(streak, rules_for(rules, kind), result);
  // An impaired answer still shows that etcd is up, but must not pass for a healthy start.
  if (kind == ProbeKind::startup && result.answer == Answer::impaired) {
    extend(health.readiness, rules.readiness, result);
  }
  health.started |= kind == ProbeKind::startup &&
                    (result.answer == Answer::impaired || streak.successes == rules.startup.successes);
}

Verdict judge(const Health& health, const config::Probes& rules, std::string_view pause, Instant now) {
  if (!health.started) {
    // A start that makes progress may take as long as it needs.
    if (health.startup.unexcused >= rules.startup.failures) {
      return {.status = {State::failed, explain_silence("etcd makes no progress in starting",
                                                        health.startup.last_failure, "")},
              .hung = true};
    }
    return {.status = {State::starting, "etcd is starting"}};
  }
  // A stuck write path may be a disk that /proc does not show, so it gets the long deadline either way.
  const std::array readings{
      Reading{health.liveness, rules.liveness.failures, "etcd does not answer", rules.hang_after},
      Reading{health.readiness, rules.readiness.failures, "etcd commits no writes", rules.stall_after},
  };
  Verdict worst{.status = {State::running, "etcd answers and commits writes"}};
  Instant changes_at = never;
  for (const Reading& reading : readings) {
    if (const auto verdict = judge_streak(reading, rules.stall_after, pause, now)) {
      if (verdict->status.state == State::stopping) {
        return *verdict;
      }
      changes_at = std::min(changes_at, verdict->changes_at);
      worst = verdict->status.state > worst.status.state ? *verdict : worst;
    }
  }
  worst.changes_at = changes_at;
  return worst;
}

Status judge_once(const ProbeResult& result, std::string_view pause) {
  const config::Probes rules{.liveness = {.failures = 1}, .hang_after = {}};
  Health health{.started = true};
  record(health, rules, ProbeKind::liveness, result);
  return judge(health, rules, pause, result.sent).status;
}

}  // namespace etcd_agent::policy
