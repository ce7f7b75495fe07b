#include "supervisor.hpp"

#include <systemd/sd-daemon.h>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/lifecycle.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr Duration time_for_an_effect = 5s;

bool role_wants_start(const config::Role& role, const control::Runtime& runtime) {
  return role.mode == config::Role::Mode::always || (role.initial_primary && !runtime.initial_start_spent());
}

Result<> accept_stop(const control::Runtime& runtime, const control::Goal& goal) {
  TRY(runtime.update([&](control::Records& records) {
    if (records.goal == goal && !records.alive && records.launch.phase != policy::Phase::refused) {
      control::want_stop(records, control::Asker::systemctl);
      control::enter(records.launch, policy::Phase::none, "");
    }
  }));
  return {};
}

}  // namespace

Supervisor::Supervisor(Agent& agent, host::Changes record_changes, Callback changed)
    : agent_(agent),
      record_changes_(std::move(record_changes)),
      changed_(std::move(changed)),
      prober_(agent, [this](const policy::Probed& probed) { feed(probed); }),
      effects_(agent.loop) {
  records_ = agent_.loop.on_readable(record_changes_.fd(), [this] {
    record_changes_.clear();
    refresh();
  });
}

void Supervisor::refresh() {
  control::Records records = agent_.runtime.read();
  watch(etcd_watch_, records.alive ? records.launch.process : host::ProcessId{});
  watch(operation_watch_, records.operation ? records.operation->process : host::ProcessId{});

  policy::Facts facts = records.facts();
  facts.role_wants_start =
      facts.goal == policy::Goal::none && role_wants_start(agent_.config.role, agent_.runtime);
  if (!install_problem_.empty() && !records.alive) {
    facts.phase = policy::Phase::refused;
    facts.note = install_problem_;
  }
  const bool changed = facts != supervision_.facts || records.launch != agent_.situation.records.launch;
  const bool operation_ended = !supervision_.facts.operation.empty() && facts.operation.empty();
  agent_.situation.records = std::move(records);
  feed(facts, changed);
  if (operation_ended) {
    prober_.probe_readiness_now();
    // If it failed or was killed before etcd had ended, the pid file still names it.
    effects_.submit([&runtime = agent_.runtime]() -> Callback {
      log::if_failed(runtime.refresh_pid_file());
      return nullptr;
    });
  }
}

void Supervisor::watch(Deathwatch& watch, host::ProcessId process) {
  if (watch.process == process) {
    return;
  }
  watch = {.process = process};
  const Callback again = [this] { refresh(); };
  if (const Fd pidfd = host::open_process(process)) {
    watch.subscription = agent_.loop.on_readable(pidfd.get(), again);
  } else if (process.pid != 0) {
    watch.subscription = agent_.loop.after({}, again);
  }
}

void Supervisor::feed(const policy::Event& event, bool records_changed) {
  policy::Step step = policy::step(agent_.config, std::move(supervision_), event, now());
  supervision_ = std::move(step.next);
  tick_ = agent_.loop.at(step.wake, [this] { feed(policy::Tick{}); });
  const policy::Status before = std::exchange(agent_.situation.status, step.status);
  for (const policy::Effect effect : step.effects) {
    carry_out(effect);
  }
  prober_.follow(supervision_.health.started);
  if (step.status != before) {
    announce(step.status, before.state);
  }
  if (step.status != before || records_changed) {
    changed_();
  }
}

void Supervisor::announce(const policy::Status& status, policy::State before) {
  const std::string line = one_line(fmt::format("{}: {}", policy::name_of(status.state), status.reason));
  ::sd_notifyf(0, "STATUS=%s", line.c_str());
  log::set_field("ETCD_AGENT_STATE", policy::name_of(status.state));
  const bool troubled = status.state == policy::State::failed || status.state == policy::State::degraded;
  if (status.state == before && status.state == policy::State::starting) {
    log::debug("{}", line);
    return;
  }
  log::write(troubled ? log::Level::warning : log::Level::info, line);
  control::record_event(agent_.runtime.site(), "state", line);
}

void Supervisor::carry_out(policy::Effect effect) {
  effects_.submit([this, effect, situation = agent_.situation]() -> Callback {
    const control::Runtime& runtime = agent_.runtime;
    const Instant deadline = now() + time_for_an_effect;
    switch (effect) {
      case policy::Effect::start_for_role:
        log::if_failed(control::ask_for_start(runtime, control::Asker::role, deadline));
        break;
      case policy::Effect::withdraw_start:
        log::if_failed(control::withdraw_start(runtime, deadline));
        break;
      case policy::Effect::kill_hung:
        log::if_failed(control::end_etcd(
            runtime, {situation.records.launch.process, policy::Cause::hang, situation.status.reason},
            deadline));
        break;
      case policy::Effect::hasten_exit:
        control::hasten_exit(runtime, situation.records.launch);
        break;
      case policy::Effect::look_at_unit:
        if (runtime.site().under_systemd() && control::is_runner_idle(runtime, deadline)) {
          return [this] { feed(policy::UnitDown{}); };
        }
        break;
      case policy::Effect::accept_stop:
        log::if_failed(accept_stop(runtime, situation.records.goal));
        break;
    }
    return nullptr;
  });
}

}  // namespace etcd_agent::daemon
