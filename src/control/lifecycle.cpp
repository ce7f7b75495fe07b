#include "etcd_agent/control/lifecycle.hpp"

#include <unistd.h>

#include <thread>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/systemd.hpp"

namespace etcd_agent::control {
namespace {

using host::Systemd;
using policy::Phase;

bool under_systemd(const Runtime& runtime) { return runtime.site().runner == config::Runner::systemd; }

Duration grace_of(const Launch& launch) { return launch.started ? launch.started->stop_grace : 100ms; }

std::unexpected<Error> still_there(std::string_view what, host::ProcessId process) {
  const bool on_disk = host::sample_activity(process.pid).in_disk_wait;
  return fail("{} (pid {}) has not ended{}. The volume is still in use; {}", what, process.pid,
              on_disk ? ": it is waiting for its disk" : "",
              on_disk ? "resume the volume's I/O, or fence this host" : "stop again, or fence this host");
}

std::unexpected<Error> started_again(const Goal& goal) {
  return fail("{} started etcd again during the stop. Stop again", name_of(goal.by));
}

// Once a later start has taken the unit over, its processes are no longer this stop's to wait for or to kill.
Result<> check_not_overtaken(const Runtime& runtime, const Goal& at_first) {
  const Records records = runtime.read();
  return records.wanted() && records.goal.serial != at_first.serial ? started_again(records.goal)
                                                                    : Result<>();
}

Result<> stop_unit(const Runtime& runtime, const Goal& goal, Instant deadline) {
  const std::string& unit = runtime.site().etcd_unit;
  Systemd systemd = TRY(Systemd::connect(deadline));
  if (const auto ran = systemd.run(Systemd::Job::stop, unit); !ran) {
    return ran.error().number == ENOENT ? Result<>() : ran;
  }
  while (TRY(systemd.has_processes(unit))) {
    TRY(check_not_overtaken(runtime, goal));
    if (now() + 20ms >= deadline) {
      return fail("{} still has processes. The volume may be in use; fence this host", unit);
    }
    std::this_thread::sleep_for(10ms);
  }
  return systemd.reset_failed(unit);
}

Result<> end_everything(const Runtime& runtime, Instant deadline) {
  const Records before = runtime.read();
  const Launch& launch = before.launch;
  const auto users_ended = end_volume_users(runtime, std::min(deadline, now() + 100ms));
  const auto unit_ended = under_systemd(runtime) ? stop_unit(runtime, before.goal, deadline)
                                                 : end_launched(runtime, launch.process, 1s);
  TRY(check_not_overtaken(runtime, before.goal));
  if (!host::end_process(launch.process, grace_of(launch), deadline)) {
    return still_there("etcd", launch.process);
  }
  TRY(unit_ended);
  return users_ended ? users_ended : end_volume_users(runtime, deadline);
}

Result<> outcome_of_start(const Records& records) {
  if (records.launch.phase == Phase::refused) {
    return fail("{}", records.launch.note);
  }
  if (!records.wanted()) {
    return fail("{} stopped etcd before it served. See `etcd-agent events`", name_of(records.goal.by));
  }
  if (!records.serving()) {
    return fail_with(ETIME, "etcd does not serve yet ({}). Follow it with `etcd-agent status`",
                     records.launch.note);
  }
  return {};
}

Result<Records> await_start(const Runtime& runtime, Instant deadline) {
  const auto settled = [](const Records& records) {
    return (records.serving() && !records.held()) || records.launch.phase == Phase::refused ||
           !records.wanted();
  };
  for (;;) {
    Records records = TRY(runtime.wait_until(std::min(deadline, now() + 2s), settled));
    if (settled(records) || now() >= deadline) {
      return records;
    }
    if (!records.alive && is_runner_idle(runtime, deadline) && !settled(runtime.read())) {
      return under_systemd(runtime)
                 ? fail("{0} did not start. See `systemctl status {0}`", runtime.site().etcd_unit)
                 : fail("the agent has ended, and etcd with it. Run `etcd-agent run`");
    }
  }
}

// systemd may be a moment behind the records, and the caller's next question may go to systemd.
void let_systemd_catch_up(const Runtime& runtime, Instant deadline) {
  if (under_systemd(runtime)) {
    if (auto systemd = Systemd::connect(std::min(deadline, now() + 2s))) {
      log::if_failed(systemd->settle(runtime.site().etcd_unit));
    }
  }
}

Result<> await_start_for_manager(const Runtime& runtime, Instant deadline) {
  if (runtime.read().held()) {
    return {};
  }
  Records records = TRY(await_start(runtime, deadline));
  if (now() >= deadline) {
    TRY(withdraw_start(runtime, now() + 900ms));
    records = runtime.read();
  }
  // Only serving and maintenance save a start from being withdrawn.
  const bool accepted = records.wanted() && !records.goal.deadline && records.launch.phase != Phase::refused;
  return accepted ? Result<>() : outcome_of_start(records);
}

// Waits for the start that `asked` has set going.
Result<> see_start_through(const Runtime& runtime, Asker by, Instant deadline, const Result<>& asked) {
  const auto await = by == Asker::manager ? await_start_for_manager : await_serving;
  Result<> started = asked ? await(runtime, deadline) : asked;
  if (!started && by == Asker::manager) {  // so that nothing starts later on a host that it has given up
    TRY(runtime.update([&](Records& records) { want_stop(records, by); }));
  }
  if (asked && !runtime.read().held() && now() < deadline) {
    let_systemd_catch_up(runtime, deadline);
  }
  return started;
}

}  // namespace

Strings helper_command(const config::Site& site, const std::string& verb) {
  Strings command{host::service_program(), "--runtime-dir", site.runtime_dir, "--state-dir", site.state_dir};
  if (!site.instance.empty()) {
    command.insert(command.begin() + 1, {"--instance", site.instance});
  }
  if (!verb.empty()) {
    command.push_back(verb);
  }
  return command;
}

bool is_runner_idle(const Runtime& runtime, Instant deadline) {
  if (!under_systemd(runtime)) {
    const auto reply = ask_daemon(runtime.site(), {{"verb", "ping"}}, deadline);
    return !reply && reply.error().number == ECONNREFUSED;
  }
  auto systemd = Systemd::connect(deadline);
  return systemd && systemd->state(runtime.site().etcd_unit).value_or(host::UnitState{}).is_down();
}

Result<> ask_for_start(const Runtime& runtime, Asker by, Instant deadline) {
  if (!under_systemd(runtime) && by != Asker::role && is_runner_idle(runtime, deadline)) {
    return fail("the process runner needs the daemon. Run `etcd-agent run` first");
  }
  const Records records = TRY(runtime.update([&](Records& current) {
    // The role must not take over a manager's start either: that would lift its deadline.
    const bool overruled = by == Asker::role && (current.goal.want == policy::Goal::stop ||
                                                 (current.wanted() && current.goal.by != Asker::role));
    if (!overruled && !(current.wanted() && current.serving())) {
      // Only the hook after a start lifts a deadline, and it does not run again for an etcd that serves.
      const bool is_timed = by == Asker::manager && !current.held() && !current.serving();
      want_run(current, by, is_timed ? std::optional(deadline) : std::nullopt);
    }
  }));
  if (!under_systemd(runtime) || !records.wanted()) {
    return {};
  }
  auto systemd = Systemd::connect(deadline);
  const std::string& unit = runtime.site().etcd_unit;
  // A launch that has just refused may still be on its way out, and a start would be merged into its failure.
  while (systemd && records.launch.phase == Phase::none && !runtime.read().alive && now() < deadline &&
         systemd->unit_property(unit, "SubState").value_or("").starts_with("stop")) {
    std::this_thread::sleep_for(2ms);
  }
  auto queued = systemd ? systemd->queue(Systemd::Job::start, unit) : std::unexpected(systemd.error());
  if (!queued && !records.serving()) {
    queued.error().message += queued.error().number == ENOENT ? " Run `etcd-agent install`" : "";
    TRY(runtime.update([&](Records& current) {
      want_stop(current, by);
      enter(current.launch, Phase::refused, "cannot start etcd: " + queued.error().message);
    }));
    return queued;
  }
  return {};
}

Result<> await_serving(const Runtime& runtime, Instant deadline) {
  return outcome_of_start(TRY(await_start(runtime, deadline)));
}

Result<> wait_until_serving(const Runtime& runtime, Instant deadline) {
  return runtime.read().wanted() ? await_serving(runtime, deadline) : Result<>();
}

Result<> start(const Runtime& runtime, Asker by, Instant deadline) {
  // Let a launch that has just refused, or an etcd that is being stopped, leave first.
  TRY(runtime.wait_until(std::min(deadline, now() + 1s), [](const Records& records) {
    return !records.alive ||
           (records.launch.phase != Phase::refused && records.goal.want != policy::Goal::stop);
  }));
  return see_start_through(runtime, by, deadline, ask_for_start(runtime, by, deadline));
}

Result<> end_volume_users(const Runtime& runtime, Instant deadline) {
  Result<> ended;
  for (const host::ProcessId user : runtime.volume_users()) {
    const auto family = host::with_descendants(user);
    if (contains(family, host::this_process())) {
      continue;  // the stop is that work's own step
    }
    for (const host::ProcessId member : family) {
      if (!host::end_process(member, {}, deadline)) {
        ended = still_there("the agent's work on the volume", member);
      }
    }
  }
  return ended;
}

Result<> stop(const Runtime& runtime, Asker by, Instant deadline) {
  const bool noted = log::if_failed(runtime.update([&](Records& records) { want_stop(records, by); }));
  const auto ended = during("cannot stop etcd", end_everything(runtime, deadline));
  // Left as `stopping`, a stuck etcd would pass the manager's audits for ever.
  const auto records = runtime.update([&](Records& current) {
    if (!current.wanted()) {
      enter(current.launch, ended ? Phase::none : Phase::refused, ended ? "" : ended.error().message);
    }
  });
  TRY(ended);
  return noted && records && records->wanted() ? started_again(records->goal) : Result<>();
}

bool is_overdue(const Goal& goal) { return goal.deadline.value_or(never) <= now(); }

std::string reason_for_withdrawal(const Launch& launch) {
  return fmt::format(
      "the start missed the HA manager's deadline and was withdrawn ({}). Run `etcd-agent doctor`, or raise "
      "the manager's timeout",
      launch.note);
}

Result<> withdraw_start(const Runtime& runtime, Instant deadline) {
  std::optional<std::string> reason;
  TRY(runtime.update([&](Records& records) {
    if (is_overdue(records.goal)) {
      reason = reason_for_withdrawal(records.launch);
      want_stop(records, Asker::manager);
      enter(records.launch, Phase::refused, *reason);
    }
  }));
  return reason ? during(*reason, end_everything(runtime, deadline)) : Result<>();
}

Result<> end_launched(const Runtime& runtime, host::ProcessId process, Duration patience) {
  const Records records = runtime.read();
  // etcd would hand over by itself, but only after it has lingered over its watches.
  if (records.serving() && records.launch.started && records.launch.started->cluster_id != 0) {
    log::if_failed(host::output_of(
        {.arguments = {host::agent_program(), "--accepted", runtime.site().state_dir, "member", "hand-over"}},
        2s));
  }
  const Duration grace = grace_of(records.launch);
  return host::end_process(process, grace, now() + grace + patience) ? Result<>()
                                                                     : still_there("etcd", process);
}

Result<> end_etcd(const Runtime& runtime, const Ending& ending, Instant deadline) {
  const Records records = runtime.read();
  if (!records.etcd_runs() || records.launch.process != ending.process) {
    return {};
  }
  TRY(runtime.announce(ending));
  if (ending.cause == policy::Cause::hang) {
    return host::end_process(ending.process, {}, deadline) ? Result<>() : still_there("etcd", ending.process);
  }
  return end_launched(runtime, ending.process, deadline - now());
}

Result<> restart(const Runtime& runtime, Asker by, Instant deadline) {
  const Records records = runtime.read();
  if (!records.wanted() || !records.etcd_runs()) {
    return start(runtime, by, deadline);
  }
  if (by == Asker::manager) {
    TRY(runtime.update([&](Records& current) {
      current.goal.deadline = current.wanted() && !current.held() ? deadline : current.goal.deadline;
    }));
  }
  const Ending ending{records.launch.process, policy::Cause::planned,
                      fmt::format("{} asked for a restart", name_of(by))};
  return see_start_through(runtime, by, deadline, end_etcd(runtime, ending, deadline));
}

}  // namespace etcd_agent::control
