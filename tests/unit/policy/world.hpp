// A model of launch, systemd and etcd around the pure core, on a clock of its own.
#pragma once

#include <array>
#include <functional>

#include "etcd_agent/policy/restart.hpp"
#include "etcd_agent/policy/supervision.hpp"

namespace etcd_agent::policy {

// What ails the running etcd.
enum class Ailment : std::uint8_t { none, hung, frozen_disk, writes_stuck, starved, alarm, lingering };

class World {
 public:
  static constexpr Duration grain = 100ms;

  void boot(bool role_wants_start) {
    facts.role_wants_start = role_wants_start;
    observe();
  }

  void start(std::string by, std::optional<Duration> timeout = std::nullopt) {
    if (facts.goal == Goal::run && facts.alive && facts.phase == Phase::serving) {
      return;
    }
    facts.goal = Goal::run;
    facts.asked_by = std::move(by);
    facts.deadline = timeout && !facts.operation_holds_etcd ? std::optional(time + *timeout) : std::nullopt;
    if (!facts.alive) {
      recent_restarts.clear();
      launch({}, "etcd is about to start");
    }
    observe();
  }

  void stop(std::string by, Phase phase = Phase::none, std::string note = "") {
    facts = {.goal = Goal::stop,
             .asked_by = std::move(by),
             .phase = phase,
             .note = std::move(note),
             .paused = facts.paused,
             .role_wants_start = facts.role_wants_start};
    observe();
  }

  void end_etcd(Cause cause, const std::string& reason) {
    facts.alive = false;
    const RestartPlan plan = plan_restart(config.restart, cause, recent_restarts, time);
    recent_restarts = plan.recent;
    if (plan.refusal) {
      facts.phase = Phase::refused;
      facts.note = reason + "; " + *plan.refusal;
    } else {
      restarts += cause == Cause::planned ? 0 : 1;
      launch(plan.delay, reason);
    }
    observe();
  }

  // `systemctl stop` between two runs of the unit, when no hook runs.
  void stop_unseen() {
    facts.alive = false;
    facts.phase = Phase::ended;
    facts.note = "etcd has ended";
    observe();
  }

  void hold(bool held) {
    facts.operation = held ? "restore" : "";
    facts.operation_holds_etcd = held;
    facts.deadline = held ? std::nullopt : facts.deadline;
    if (held && etcd_runs()) {
      end_etcd(Cause::planned, "etcd was taken down");
    }
    observe();
  }

  void observe() { feed(facts); }

  void advance() {
    time += grain;
    progress_launch();
    probe();
    if (time >= wake_) {
      feed(Tick{});
    }
    for (const Effect effect : std::exchange(pending_, {})) {
      carry_out(effect);
    }
  }

  [[nodiscard]] bool etcd_runs() const {
    return facts.alive && (facts.phase == Phase::starting || facts.phase == Phase::serving);
  }

  config::Config config;
  Instant time{};
  Facts facts;
  Status status;
  Ailment ailment = Ailment::none;
  bool volume = true;
  Duration time_to_start = 200ms;
  int restarts = 0;
  std::vector<Instant> recent_restarts;
  std::function<void(Effect)> on_effect = [](Effect) {};

 private:
  void launch(Duration delay, const std::string& note) {
    facts.pid = ++last_pid_;
    facts.alive = true;
    facts.phase = Phase::checking;
    facts.note = note;
    next_phase_ = time + delay;
    in_flight_ = {};
    ailment = ailment == Ailment::hung || ailment == Ailment::lingering ? Ailment::none : ailment;
  }

  void progress_launch() {
    if (!facts.alive || facts.phase == Phase::serving || time < next_phase_) {
      return;
    }
    if (facts.phase == Phase::starting) {
      if (ailment == Ailment::hung) {
        return;
      }
      facts.phase = Phase::serving;
      facts.deadline.reset();
      in_flight_ = {};
    } else if (facts.operation_holds_etcd) {
      facts.phase = Phase::held;
    } else if (!volume) {
      facts.phase = Phase::waiting;
      facts.note = "the volume is not mounted";
    } else {
      facts.phase = Phase::starting;
      facts.note = "etcd is starting";
      next_phase_ = time + time_to_start;
    }
    observe();
  }

  [[nodiscard]] ProbeResult answer(ProbeKind kind) const {
    const auto silent = [](Excuse excuse) {
      return ProbeResult{.answer = ProbeResult::Answer::silent, .excuse = excuse};
    };
    if (ailment == Ailment::hung || facts.phase == Phase::starting) {
      return silent(ailment == Ailment::hung ? Excuse::none : Excuse::busy);
    }
    if (ailment == Ailment::lingering) {
      return {.answer = ProbeResult::Answer::leaving};
    }
    if (ailment == Ailment::frozen_disk ||
        (ailment == Ailment::writes_stuck && kind == ProbeKind::readiness)) {
      return silent(Excuse::disk_wait);
    }
    if (ailment == Ailment::alarm && kind == ProbeKind::readiness) {
      return {.answer = ProbeResult::Answer::impaired, .detail = "NOSPACE"};
    }
    return ailment == Ailment::starved ? silent(Excuse::cpu_starved) : ProbeResult{};
  }

  // A probe is answered as soon as etcd can, and counts as silent at its timeout.
  void probe() {
    for (const ProbeKind kind : {ProbeKind::startup, ProbeKind::liveness, ProbeKind::readiness}) {
      if (!etcd_runs() || supervision_.health.started == (kind == ProbeKind::startup)) {
        continue;
      }
      const config::Probe& rules = rules_for(config.probes, kind);
      auto& sent = in_flight_.at(std::to_underlying(kind));
      sent = sent.value_or(time);
      ProbeResult result = answer(kind);
      result.sent = *sent;
      if (time >= result.sent + (result.answer == ProbeResult::Answer::silent ? rules.timeout : Duration())) {
        sent = std::max(result.sent + rules.period, time);
        feed(Probed{.pid = facts.pid, .kind = kind, .result = result});
      }
    }
  }

  void feed(const Event& event) {
    Step next = step(config, supervision_, event, time);
    supervision_ = next.next;
    status = next.status;
    wake_ = next.wake;
    for (const Effect effect : next.effects) {
      on_effect(effect);
      pending_.push_back(effect);
    }
  }

  // Like the real adapters, each looks again before it acts.
  void carry_out(Effect effect) {
    if (effect == Effect::start_for_role && facts.goal == Goal::none) {
      start("the role");
    } else if (effect == Effect::withdraw_start && facts.deadline && *facts.deadline <= time) {
      stop("the manager", Phase::refused, "the start was withdrawn");
    } else if (effect == Effect::kill_hung && etcd_runs() && supervision_.killed) {
      end_etcd(Cause::hang, status.reason);
    } else if (effect == Effect::hasten_exit && etcd_runs() && supervision_.killed) {
      end_etcd(Cause::clean_exit, "etcd was told to end");
    } else if (effect == Effect::look_at_unit && !facts.alive) {
      feed(UnitDown{});
    } else if (effect == Effect::accept_stop && !facts.alive) {
      stop("systemctl");
    }
  }

  Supervision supervision_;
  Instant wake_ = never;
  Instant next_phase_{};
  int last_pid_ = 0;
  std::array<std::optional<Instant>, 3> in_flight_;
  std::vector<Effect> pending_;
};

}  // namespace etcd_agent::policy
