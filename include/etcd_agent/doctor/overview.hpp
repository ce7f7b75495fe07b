// `status` as people read it: the same lines in the same order, whether or not the daemon is there.
#pragma once

#include <string>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::doctor {

// Adds what the report lacks because the daemon is away or etcd is elsewhere. Never touches the volume.
void complete_status(Json& report, const config::Config& config);

[[nodiscard]] std::string status_text(const Json& report);

}  // namespace etcd_agent::doctor
