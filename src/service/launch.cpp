// The way to a start: whose start it is, what it waits for, and how it is refused.
#include "etcd_agent/base/advice.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/host/addresses.hpp"
#include "etcd_agent/host/changes.hpp"
#include "etcd_agent/host/child.hpp"
#include "preparation.hpp"
#include "service.hpp"

namespace etcd_agent::service {
namespace {

using control::Asker;
using control::Records;
using policy::Phase;

Result<> check_surroundings(const config::Config& config) {
  TRY(datadir::check_volume(config.data));
  const auto missing = host::missing_address(config.etcd.listen_urls());
  return missing ? fail("the address {} is not on this host. Bring it up first", *missing) : Result<>();
}

class Launcher {
 public:
  explicit Launcher(const control::Runtime& runtime) : runtime_(runtime) {}

  // Returns only with an error.
  Result<> become_etcd() {
    TRY(claim());
    if (is_restart_) {
      TRY(obey_restart_policy(TRY(accepted_config())));
    }
    for (bool recovered = false;;) {
      TRY(wait_for_turn());
      const config::Config config = TRY(accepted_config());
      TRY(wait_for_surroundings(config));
      if (!TRY(enter_unless_held(Phase::checking,
                                 awaited_.empty() ? "the checks before a start are under way" : awaited_))) {
        continue;
      }
      const Records records = runtime_.read();
      const Preparation prepared = TRY(during(
          "cannot start etcd",
          prepare(config, {.may_create = by_role_,
                           .died_starting = is_restart_ && !previous_.served,
                           .operation_vouches = records.operation && records.operation->released_etcd})));
      if (const auto* ready = std::get_if<Ready>(&prepared)) {
        TRY(commit_and_exec(config, *ready));
      } else if (const auto* wait = std::get_if<Wait>(&prepared)) {
        TRY(wait_for_cluster(wait->reason));
      } else if (const auto& trouble = std::get<Trouble>(prepared); records.operation) {
        TRY(wait_for_operation(trouble));
      } else if (std::exchange(recovered, true)) {
        return fail("cannot start etcd: {}", trouble.text());
      } else {
        TRY(during("cannot start etcd", recover(trouble)));
      }
    }
  }

  void record_refusal(const std::string& reason) const {
    log::if_failed(runtime_.update([&](Records& records) {
      if (!records.wanted()) {
        return;
      }
      // Whoever asked has been told no, and would not expect etcd later. systemd hides a stop of a failed
      // unit.
      if (records.goal.deadline || records.goal.by == Asker::systemctl || surroundings_missing_) {
        control::want_stop(records, records.goal.by);
      }
      control::enter(records.launch, Phase::refused, reason);
    }));
  }

 private:
  [[nodiscard]] Result<config::Config> accepted_config() const {
    return during("cannot start etcd", config::load_accepted(runtime_.site().state_dir));
  }

  // Tells systemd's restart from a start through the agent, and both from a bare `systemctl start`.
  Result<> claim() {
    const bool under_systemd = runtime_.site().under_systemd();
    const Records claimed = TRY(runtime_.update([&](Records& records) {
      previous_ = records.launch;
      const bool follows_exit = previous_.phase == Phase::ended && previous_.cause != policy::Cause::stop &&
                                now() - previous_.since < 10s;
      const bool fresh_goal = records.wanted() && records.goal.serial != previous_.goal_serial;
      if (under_systemd && !follows_exit && !fresh_goal) {
        control::want_run(records, Asker::systemctl);
      }
      if (!records.wanted()) {
        return;
      }
      is_restart_ = follows_exit && !fresh_goal;
      records.launch.process = host::this_process();
      records.launch.goal_serial = records.goal.serial;
      records.launch.served = false;
      records.launch.awaits_cluster = false;
      if (!is_restart_) {
        records.launch.recent_restarts.clear();
      }
      control::enter(records.launch, Phase::checking,
                     is_restart_ ? previous_.note : "etcd is about to start");
    }));
    by_role_ = claimed.goal.by == Asker::role;
    TRY(still_wanted(claimed));
    if (const Fd earlier = host::open_process(previous_.process);
        earlier && !wait_readable(earlier.get(), now() + 1s)) {
      TRY(runtime_.update([&](Records& records) { records.launch.process = previous_.process; }));
      return fail(
          "cannot start etcd: the one before (pid {}) has not ended. Resume the volume's I/O, or reboot",
          previous_.process.pid);
    }
    return {};
  }

  Result<> obey_restart_policy(const config::Config& config) {
    const auto plan = policy::plan_restart(config.restart, previous_.cause, previous_.recent_restarts, now());
    if (plan.refusal) {
      return fail("{}; {}", previous_.note, *plan.refusal);
    }
    const std::string note = fmt::format("{}; restarting {}", previous_.note,
                                         plan.delay == 0s ? "at once" : "in " + format_duration(plan.delay));
    const Records planned = TRY(runtime_.update([&](Records& records) {
      records.launch.recent_restarts = plan.recent;
      ++records.launch.restarts[std::string(policy::name_of(previous_.cause))];
      records.launch.note = note;
    }));
    if (previous_.cause == policy::Cause::planned) {
      return {};
    }
    log::warning("{}", note);
    control::record_event(runtime_.site(), "restart", note);
    const auto overtaken = [&](const Records& records) {
      return records.goal.serial != planned.goal.serial || records.held();
    };
    const Records after = TRY(runtime_.wait_until(now() + plan.delay, overtaken));
    if (after.paused && !overtaken(after)) {
      TRY(enter(Phase::waiting, previous_.note + "; the agent is paused, so run `etcd-agent resume`"));
      TRY(runtime_.wait_until(never,
                              [&](const Records& records) { return !records.paused || overtaken(records); }));
    }
    return {};
  }

  Result<> wait_for_turn() {
    if (runtime_.read().held()) {
      TRY(enter(Phase::held, "etcd is about to start"));
      TRY(runtime_.wait_until(never,
                              [](const Records& records) { return !records.held() || !records.wanted(); }));
    }
    return {};
  }

  // An operation that has yet to take etcd down may be the cause of the trouble, or its cure.
  Result<> wait_for_operation(const Trouble& trouble) {
    const auto moved_on = [](const Records& records) { return !records.operation || records.held(); };
    if (const Records records = runtime_.read(); records.operation && records.operation->released_etcd) {
      return fail("cannot start etcd: {}", trouble.text());
    }
    TRY(enter(Phase::held, trouble.problem));
    TRY(runtime_.wait_until(never, moved_on));
    return {};
  }

  Result<> wait_for_cluster(const std::string& reason) {
    const bool is_news = std::exchange(awaited_, reason) != reason;
    patience_ = is_news ? 200ms : std::min<Duration>(patience_ + 100ms, 2s);
    TRY(runtime_.update([&](Records& records) { records.launch.awaits_cluster = true; }));
    TRY(enter(Phase::waiting, reason));
    TRY(runtime_.wait_until(now() + patience_,
                            [](const Records& records) { return records.held() || !records.wanted(); }));
    return {};
  }

  Result<> wait_for_surroundings(const config::Config& config) {
    if (check_surroundings(config)) {
      return {};
    }
    const host::Changes changes = TRY(host::Changes::of_mounts_and_addresses());
    const Instant began = now();
    for (Result<> present; !(present = check_surroundings(config));) {
      const control::Goal goal = TRY(enter(Phase::waiting, present.error().message)).goal;
      // Refuse while the manager still listens, so that it hears the cause.
      const Instant limit = std::min(began + config.data.wait, goal.deadline.value_or(never) - 300ms);
      if (goal.by != Asker::role && now() >= limit) {
        surroundings_missing_ = true;
        return during("cannot start etcd", present);
      }
      // An explicit start may take over a wait that the role began.
      changes.wait(goal.by == Asker::role ? now() + 1s : limit);
    }
    return {};
  }

  Result<> recover(const Trouble& trouble) {
    TRY(enter(Phase::held, trouble.problem));
    log::warning("{}", trouble.problem);
    host::Command command{.arguments = {host::agent_program(), "--accepted", runtime_.site().state_dir}};
    command.arguments.insert(command.arguments.end(), trouble.remedy.begin(), trouble.remedy.end());
    const auto recovered = host::output_of(command, 24h);
    return recovered ? Result<>() : std::unexpected(recovered.error());
  }

  // Comes back without an error if an operation has taken hold since the checks began.
  Result<> commit_and_exec(const config::Config& config, const Ready& ready) {
    // The manager's helper and the daemon withdraw a late start, but both may be gone.
    if (const Records records = runtime_.read(); control::is_overdue(records.goal)) {
      return fail("{}", control::reason_for_withdrawal(records.launch));
    }
    const Records records = TRY(runtime_.update([&](Records& current) {
      if (current.wanted() && !current.held()) {
        current.launch.started = ready.started;
        current.launch.awaits_cluster = false;
        control::enter(current.launch, Phase::starting, "etcd is starting");
      }
    }));
    TRY(still_wanted(records));
    return records.held() ? Result<>() : during("cannot start etcd", exec_etcd(config, ready));
  }

  Result<bool> enter_unless_held(Phase phase, const std::string& note) {
    const Records records = TRY(runtime_.update([&](Records& current) {
      if (current.wanted() && !current.held()) {
        current.launch.goal_serial = current.goal.serial;
        control::enter(current.launch, phase, note);
      }
    }));
    TRY(still_wanted(records));
    return !records.held();
  }

  Result<Records> enter(Phase phase, const std::string& note) {
    Records records = TRY(runtime_.update([&](Records& current) {
      if (current.wanted()) {
        control::enter(current.launch, phase, note);
      }
    }));
    TRY(still_wanted(records));
    return records;
  }

  static Result<> still_wanted(const Records& records) {
    return records.wanted() ? Result<>() : fail("a stop came before the start");
  }

  const control::Runtime& runtime_;
  control::Launch previous_;
  std::string awaited_;
  Duration patience_{};
  bool is_restart_ = false;
  bool by_role_ = false;
  bool surroundings_missing_ = false;
};

}  // namespace

Error launch(const control::Runtime& runtime) {
  Launcher launcher(runtime);
  Error refusal{with_advice(launcher.become_etcd().error())};
  launcher.record_refusal(refusal.message);
  return refusal;
}

}  // namespace etcd_agent::service
