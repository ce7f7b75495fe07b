// Start, stop and restart, as every caller does them. They need no configuration, and with systemd no daemon.
#pragma once

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::control {

// launch's exit code when it will not start etcd, after which systemd does not try again.
inline constexpr int exit_refused = 78;
// In the runtime directory, so that etcd-agent-service can tell the runner without a configuration.
inline constexpr std::string_view process_runner_marker = "process-runner";

// etcd-agent-service for this site, with `verb` if there is one.
[[nodiscard]] Strings helper_command(const config::Site& site, const std::string& verb = "");

// Returns once etcd serves or, for a manager, is in maintenance. A manager's start that misses its deadline
// is withdrawn.
Result<> start(const Runtime& runtime, Asker by, Instant deadline);
// Sets the goal and has the runner act on it, without waiting.
Result<> ask_for_start(const Runtime& runtime, Asker by, Instant deadline);

// Succeeds only when no thread of etcd, and nothing of ours that uses the volume, is left.
Result<> stop(const Runtime& runtime, Asker by, Instant deadline);
// Whether a manager has asked for a start, and has given up on it by now.
[[nodiscard]] bool is_overdue(const Goal& goal);
[[nodiscard]] std::string reason_for_withdrawal(const Launch& launch);
// Stops a start that is overdue, and leaves the state `failed`.
Result<> withdraw_start(const Runtime& runtime, Instant deadline);

// Ends etcd as planned and waits for its successor, or starts it if it is not running. A manager's deadline
// counts as for its start.
Result<> restart(const Runtime& runtime, Asker by, Instant deadline);

// Ends etcd without changing the goal, so that another launch follows.
Result<> end_etcd(const Runtime& runtime, const Ending& ending, Instant deadline);
// A leader's handover, SIGTERM, and SIGKILL after the launch's grace. `patience` counts from then.
Result<> end_launched(const Runtime& runtime, host::ProcessId process, Duration patience);
// Kills an etcd that has closed its port, if it outstays the launch's grace.
void hasten_exit(const Runtime& runtime, const Launch& launch);
Result<> end_volume_users(const Runtime& runtime, Instant deadline);
// Whether nothing is running etcd or about to: the unit is down, or the process runner's daemon has gone.
[[nodiscard]] bool is_runner_idle(const Runtime& runtime, Instant deadline);

// Fails if the start is refused or stopped.
Result<> await_serving(const Runtime& runtime, Instant deadline);
// The same, but returns at once if etcd is not wanted.
Result<> wait_until_serving(const Runtime& runtime, Instant deadline);

}  // namespace etcd_agent::control
