#include "etcd_agent/policy/supervision.hpp"

#include "etcd_agent/policy/restart.hpp"

namespace etcd_agent::policy {
namespace {

bool etcd_runs(const Facts& facts) {
  return facts.alive && (facts.phase == Phase::starting || facts.phase == Phase::serving);
}

void take_facts(Supervision& state, const Facts& facts, const config::Probes& rules) {
  if (facts.pid != state.facts.pid || !facts.alive) {
    state.health = {};
    state.ending_since.reset();
    state.killed = false;
  }
  // Silence during the agent's own pause says nothing about what follows it.
  // Nor does a member's wait for its quorum.
  if ((state.facts.operation_pauses_etcd && !facts.operation_pauses_etcd) ||
      (state.facts.phase == Phase::starting && facts.phase == Phase::serving && state.health.started)) {
    state.health = {.started = state.health.started};
  }
  // etcd says that it is ready only after a commit, which is more than the gRPC startup probe shows.
  const bool own_startup_probe = !rules.startup.http.empty() || !rules.startup.command.empty();
  state.health.started |= facts.alive && facts.phase == Phase::serving && !own_startup_probe;
  state.withdrawn &= facts.deadline == state.facts.deadline;
  state.role_asked &= facts.goal == Goal::none;
  if (facts.goal != state.facts.goal || facts.phase != state.facts.phase || facts.pid != state.facts.pid) {
    state.absent_since.reset();
  }
  state.facts = facts;
}

// Does `effect` now if it is due, and otherwise wakes in time for it.
bool when_due(Step& out, Instant due, Instant now, Effect effect) {
  if (now < due) {
    out.wake = std::min(out.wake, due);
    return false;
  }
  out.effects.push_back(effect);
  return true;
}

Status while_unwanted(Step& out) {
  const Facts& facts = out.next.facts;
  if (facts.alive && facts.phase != Phase::refused) {
    return {State::stopping, fmt::format("{} asked for a stop", facts.asked_by)};
  }
  if (facts.phase == Phase::refused) {
    return {State::failed, facts.note};
  }
  if (facts.goal == Goal::stop) {
    return {State::stopped, fmt::format("{} stopped etcd", facts.asked_by)};
  }
  if (!facts.role_wants_start) {
    return {State::stopped,
            "nobody has started etcd on this host; that is for the HA manager or `etcd-agent start`"};
  }
  if (facts.paused) {
    return {State::stopped,
            "this host's role would start etcd, but the agent is paused; run `etcd-agent resume`"};
  }
  if (!std::exchange(out.next.role_asked, true)) {
    out.effects.push_back(Effect::start_for_role);
  }
  return {State::starting, "this host's role starts etcd"};
}

// A launch follows within milliseconds, unless the unit was stopped between two of its runs.
Status while_absent(Step& out, Instant now) {
  Supervision& state = out.next;
  const bool ended = state.facts.phase == Phase::ended;
  const Duration patience = ended ? 1s : 10s;
  state.absent_since = state.absent_since.value_or(now);
  if (when_due(out, *state.absent_since + patience, now, Effect::look_at_unit)) {
    state.absent_since = now;
    out.wake = std::min(out.wake, now + patience);
  }
  return {State::starting, ended ? state.facts.note : "etcd is about to start"};
}

// Does `effect` once, unless paused, and says whether etcd is still there after `patience`.
bool outlives(Step& out, Effect effect, Duration patience, Instant now) {
  Supervision& state = out.next;
  if (!state.facts.paused && !std::exchange(state.killed, true)) {
    out.effects.push_back(effect);
  }
  state.ending_since = state.ending_since.value_or(now);
  const Instant overdue = *state.ending_since + patience;
  out.wake = now < overdue ? std::min(out.wake, overdue) : out.wake;
  return now >= overdue;
}

Status while_running(Step& out, const config::Config& config, Instant now) {
  Supervision& state = out.next;
  const Facts& facts = state.facts;
  const Verdict verdict =
      judge(state.health, config.probes, facts.operation_pauses_etcd ? facts.operation : "", now);
  out.wake = std::min(out.wake, verdict.changes_at);
  // It would linger for seconds over its watches, refusing every client.
  if (verdict.status.state == State::stopping &&
      outlives(out, Effect::hasten_exit, config.service.stop_grace + config.probes.stall_after, now)) {
    return {State::failed, "etcd has closed its port, and does not end. Stop it, or fail over"};
  }
  if (!verdict.hung) {
    const bool unannounced = facts.phase == Phase::starting && verdict.status.state == State::running;
    return unannounced ? Status{State::starting, "etcd is starting"} : verdict.status;
  }
  const auto objection = facts.paused ? "the agent is paused; run `etcd-agent resume`"
                                      : rule_against_restart(config.restart, Cause::hang);
  if (objection) {
    return {State::failed, fmt::format("{}, and {}", verdict.status.reason, *objection)};
  }
  if (outlives(out, Effect::kill_hung, config.probes.hang_after, now)) {
    return {State::failed, "etcd is hung, and SIGKILL does not end it. Fail over or reboot"};
  }
  return {State::starting, verdict.status.reason};
}

Status while_wanted(Step& out, const config::Config& config, Instant now) {
  const Facts& facts = out.next.facts;
  if (facts.operation_holds_etcd) {
    return {State::maintenance, fmt::format("etcd is down for this {}", facts.operation)};
  }
  if (facts.phase == Phase::refused) {
    return {State::failed, facts.note};
  }
  if (facts.deadline && !out.next.withdrawn) {
    out.next.withdrawn = when_due(out, *facts.deadline, now, Effect::withdraw_start);
  }
  if (etcd_runs(facts)) {
    return while_running(out, config, now);
  }
  if (!facts.alive) {
    return while_absent(out, now);
  }
  return {facts.phase == Phase::waiting ? State::waiting : State::starting, facts.note};
}

}  // namespace

Step step(const config::Config& config, Supervision current, const Event& event, Instant now) {
  Step out{.next = std::move(current)};
  const Facts& facts = out.next.facts;
  if (const auto* observed = std::get_if<Facts>(&event)) {
    take_facts(out.next, *observed, config.probes);
  } else if (const auto* probed = std::get_if<Probed>(&event)) {
    if (etcd_runs(facts) && probed->pid == facts.pid) {
      record(out.next.health, config.probes, probed->kind, probed->result);
    }
  } else if (std::holds_alternative<UnitDown>(event) && out.next.absent_since && !facts.alive) {
    out.effects.push_back(Effect::accept_stop);
  }
  out.status = facts.goal == Goal::run ? while_wanted(out, config, now) : while_unwanted(out);
  return out;
}

}  // namespace etcd_agent::policy
