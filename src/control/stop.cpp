// Every way in which the agent ends etcd.
#include <csignal>
#include <thread>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/systemd.hpp"

namespace etcd_agent::control {
namespace {

using host::Systemd;
using policy::Phase;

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

Result<> stop_unit(const Runtime& runtime, const Records& before, Instant deadline) {
  const std::string& unit = runtime.site().etcd_unit;
  Systemd systemd = TRY(Systemd::connect(deadline));
  // systemd runs no ExecStop for a unit that is not yet active, and etcd would linger over its watches.
  const bool skips_hook = before.etcd_runs() && systemd.unit_property(unit, "ActiveState") == "activating";
  const auto stand_in_for_hook = [&] {
    if (skips_hook) {
      std::ignore = host::end_process(before.launch.process, grace_of(before.launch), deadline);
    }
  };
  if (const auto ran = systemd.run(Systemd::Job::stop, unit, stand_in_for_hook); !ran) {
    return ran.error().number == ENOENT ? Result<>() : ran;
  }
  while (TRY(systemd.has_processes(unit))) {
    TRY(check_not_overtaken(runtime, before.goal));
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
  const auto unit_ended = runtime.site().under_systemd()
                              ? stop_unit(runtime, before, deadline)
                              : end_launched(runtime, launch.process, deadline - now());
  TRY(check_not_overtaken(runtime, before.goal));
  if (!host::end_process(launch.process, grace_of(launch), deadline)) {
    return still_there("etcd", launch.process);
  }
  TRY(unit_ended);
  return users_ended ? users_ended : end_volume_users(runtime, deadline);
}

}  // namespace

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
  Result<> ended;
  Records after;
  do {  // a start and another stop may have come meanwhile, and left a newer launch to end
    ended = during("cannot stop etcd", end_everything(runtime, deadline));
    after = runtime.read();
  } while (ended && after.alive && !after.wanted());
  // Left as `stopping`, a stuck etcd would pass the manager's audits for ever.
  const auto records = runtime.update([&](Records& current) {
    if (!current.wanted() && current.launch.process == after.launch.process) {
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

// Also for a planned end whose author was killed before its own SIGKILL. A crash closes the port too, and
// must keep its cause.
void hasten_exit(const Runtime& runtime, const Launch& launch) {
  const Fd process = host::open_process(launch.process);
  if (!process || wait_readable(process.get(), now() + launch.started->stop_grace) ||
      host::is_exiting(launch.process.pid)) {
    return;
  }
  if (runtime.ending().value_or(Ending{}).process != launch.process) {
    log::if_failed(
        runtime.announce({launch.process, policy::Cause::clean_exit, "etcd was told from outside to end"}));
  }
  host::send_signal(launch.process, SIGKILL);
}

}  // namespace etcd_agent::control
