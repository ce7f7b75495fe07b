#pragma once

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::service {

// ExecStart. Becomes etcd, and returns only to say why it did not.
[[nodiscard]] Error launch(const control::Runtime& runtime);

// ExecStartPost, ExecStop and ExecStopPost. They read systemd's MAINPID, EXIT_CODE and EXIT_STATUS.
Result<> on_started(const control::Runtime& runtime);
Result<> on_stopping(const control::Runtime& runtime);
Result<> on_stopped(const control::Runtime& runtime);

// The init script's actions that control does not have. print_status gives the LSB code.
int print_status(const control::Runtime& runtime, Instant deadline);
Result<> try_restart(const control::Runtime& runtime, Instant deadline);
Result<> force_reload(const control::Runtime& runtime, Instant deadline);
void tell_of_failure(const control::Runtime& runtime, std::string_view verb, const Error& error);

}  // namespace etcd_agent::service
