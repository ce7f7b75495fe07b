#include "etcd_agent/control/operation.hpp"

#include <unistd.h>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/host/child.hpp"
#include "record_files.hpp"

namespace etcd_agent::control {
namespace {

constexpr Duration time_for_a_step = 60s;
constexpr std::string_view lock_name = "operation.lock";

Result<> run_hook(std::string_view key, const Strings& command) {
  if (!command.empty()) {
    TRY(during(fmt::format("restart.{} failed", key),
               host::output_of({.arguments = command}, time_for_a_step)));
  }
  return {};
}

// Then the manager's own start is under way, and that launch goes on only when this process has ended.
bool is_run_by_launch(const Records& records) {
  return records.alive && records.launch.process.pid == ::getppid();
}

// Beyond a reboot, as the manager's own state is.
Path held_off_marker(const config::Site& site) { return site.state_dir / "manager-held-off"; }

}  // namespace

bool is_manager_held_off(const config::Site& site) { return is_present(held_off_marker(site)); }

Operation::Operation(const config::Config& config, std::string name, Fd lock)
    : runtime_(config.site),
      before_maintenance_(config.restart.before_maintenance),
      after_maintenance_(config.restart.after_maintenance),
      record_{.name = std::move(name), .process = host::this_process()},
      lock_(std::move(lock)) {}

Result<Operation> Operation::begin(const config::Config& config, std::string name, Duration patience) {
  const Runtime runtime(config.site);
  TRY(runtime.create());
  auto lock = lock_file(runtime.path(lock_name), now() + patience);
  if (!lock && lock.error().number == EWOULDBLOCK) {
    const OperationRecord other = runtime.read().operation.value_or(OperationRecord{.name = "operation"});
    return std::unexpected(
        Error{fmt::format("another process (pid {}) is at its {}. Try again when that has ended",
                          other.process.pid, other.name),
              EWOULDBLOCK});
  }
  Operation operation(config, std::move(name), TRY(std::move(lock)));
  TRY(runtime.note_volume_user(operation.record_.process));
  TRY(operation.publish());
  return operation;
}

Operation::~Operation() {
  if (!lock_) {
    return;
  }
  log::if_failed(remove_operation_record(runtime_));
  if (is_manager_held_off(runtime_.site()) && !is_run_by_launch(runtime_.read())) {
    lock_ = Fd();  // the start may need it, for a recovery
    log::if_failed(wait_until_serving(runtime_, now() + time_for_a_step));
    if (const auto lock = lock_file(runtime_.path(lock_name), now() + 2s)) {
      log::if_failed(let_manager_go_on());
    }
  }
}

Result<> Operation::publish() {
  Result<> saved;
  TRY(runtime_.update([&](Records& records) {
    saved = save_record(runtime_, record_);
    records.operation = record_;
    if (record_.holds_etcd) {
      records.goal.deadline.reset();  // a failover would only interrupt the work
    }
  }));
  return saved;
}

Result<> Operation::expect_pause(bool expected) {
  record_.pauses_etcd = expected;
  return publish();
}

Result<> Operation::take_etcd_down() {
  if (runtime_.read().etcd_runs() && !manager_told_) {
    TRY(hold_manager_off());
  }
  record_.holds_etcd = true;
  TRY(publish());

  // A launch at its checks either sees the hold or goes on to start etcd; no later one begins them.
  const Instant deadline = now() + time_for_a_step;
  const auto checking = [](const Records& records) {
    return records.alive && records.launch.phase == policy::Phase::checking;
  };
  const Records records = TRY(runtime_.wait_until(deadline, std::not_fn(checking)));
  if (checking(records)) {
    return fail("a start of etcd is stuck at its checks. Run `etcd-agent stop` first");
  }
  if (records.alive && !records.wanted() && !host::end_process(records.launch.process, {}, deadline)) {
    return fail("etcd has not yet stopped. See `etcd-agent status`");
  }
  TRY(end_etcd(runtime_,
               {records.launch.process, policy::Cause::planned,
                fmt::format("etcd was taken down for this {}", record_.name)},
               deadline));
  // Give a failed unit a launch again, so that it waits for us and systemd sees a stop.
  if (records.wanted() && records.launch.phase == policy::Phase::refused) {
    TRY(ask_for_start(runtime_, records.goal.by, deadline));
  }
  return {};
}

Result<> Operation::bring_etcd_back(Duration timeout) {
  record_.holds_etcd = false;
  record_.released_etcd = true;
  const bool wanted = runtime_.read().wanted();
  TRY(publish());
  // What a start was refused for has just been dealt with.
  TRY(runtime_.update([](Records& records) {
    if (!records.wanted() && !records.alive && records.launch.phase == policy::Phase::refused) {
      enter(records.launch, policy::Phase::none, "");
    }
  }));
  if (!wanted || is_run_by_launch(runtime_.read()) || is_runner_idle(runtime_, now() + time_for_a_step)) {
    const Launch launch = runtime_.read().launch;
    return wanted && launch.phase == policy::Phase::refused ? fail("{}", launch.note) : Result<>();
  }
  TRY(await_serving(runtime_, now() + timeout));
  log::if_failed(let_manager_go_on());
  return {};
}

Result<> Operation::hold_manager_off() {
  if (!after_maintenance_.empty()) {
    TRY(write_atomically(held_off_marker(runtime_.site()), "", {.mode = 0644}));
  }
  TRY(run_hook("before_maintenance", before_maintenance_));
  manager_told_ = true;
  return {};
}

Result<> Operation::let_manager_go_on() {
  manager_told_ = false;
  if (!is_manager_held_off(runtime_.site())) {
    return {};
  }
  TRY(run_hook("after_maintenance", after_maintenance_));
  return remove_file(held_off_marker(runtime_.site()));
}

}  // namespace etcd_agent::control
