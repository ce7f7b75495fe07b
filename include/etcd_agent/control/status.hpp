// The report behind `status`: JSON, whose "lines" are labels and texts for people.
#pragma once

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::control {

// The part of `status --json` that needs no daemon.
[[nodiscard]] Json describe(const Records& records, const policy::Status& status);
void describe_configuration(Json& report, const config::Config& config);
[[nodiscard]] policy::Status status_in(const Json& report);

// The daemon's report or, with the daemon away, one from the records and a single probe. Waits briefly for
// the outcome of a start or stop.
Result<Json> current_status(const Runtime& runtime, Instant deadline);

}  // namespace etcd_agent::control
