// Starts and restarts: asking for one, and waiting for its outcome.
#include <thread>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/host/systemd.hpp"

namespace etcd_agent::control {
namespace {

using host::Systemd;
using policy::Phase;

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
      return runtime.site().under_systemd()
                 ? fail("{0} did not start. See `systemctl status {0}`", runtime.site().etcd_unit)
                 : fail("the agent has ended, and etcd with it. Run `etcd-agent run`");
    }
  }
}

// systemd may be a moment behind the records, and the caller's next question may go to systemd.
void let_systemd_catch_up(const Runtime& runtime, Instant deadline) {
  if (runtime.site().under_systemd()) {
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
  const auto serial = runtime.read().goal.serial;
  Result<> started = asked ? await(runtime, deadline) : asked;
  if (!started && by == Asker::manager) {  // so that nothing starts later on a host that it has given up
    log::if_failed(withdraw_start(runtime, now() + 500ms));  // a restart whose etcd has not ended
    TRY(runtime.update([&](Records& records) {
      if (records.goal.serial == serial) {  // a later start has the last word, and its etcd may run already
        want_stop(records, by);
      }
    }));
  }
  if (asked && !runtime.read().held() && now() < deadline) {
    let_systemd_catch_up(runtime, deadline);
  }
  return started;
}

}  // namespace

Result<> ask_for_start(const Runtime& runtime, Asker by, Instant deadline) {
  if (!runtime.site().under_systemd() && by != Asker::role && is_runner_idle(runtime, deadline)) {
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
  if (!runtime.site().under_systemd() || !records.wanted()) {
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

Result<> restart(const Runtime& runtime, Asker by, Instant deadline) {
  const Records records = runtime.read();
  if (!records.wanted() || !records.etcd_runs()) {
    return start(runtime, by, deadline);
  }
  if (by == Asker::manager) {
    TRY(runtime.update([&](Records& current) {
      if (current.wanted() && !current.held() && current.launch.process == records.launch.process) {
        current.goal.deadline = deadline;
      }
    }));
  }
  const Ending ending{records.launch.process, policy::Cause::planned,
                      fmt::format("{} asked for a restart", name_of(by))};
  return see_start_through(runtime, by, deadline, end_etcd(runtime, ending, deadline));
}

}  // namespace etcd_agent::control
