// Reading systemd's journal.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "etcd_agent/base/time.hpp"

namespace etcd_agent::host {

// Gives `enough` each line that the current run of `unit` logged, waiting until the deadline for lines that
// the journal has yet to take in. Stops when it returns true.
Result<> follow_invocation(const std::string& invocation_id, Instant deadline,
                           const std::function<bool(std::string_view)>& enough);

}  // namespace etcd_agent::host
