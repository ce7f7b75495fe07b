#pragma once

#include <string>

#include "etcd_agent/base/json_fwd.hpp"

namespace etcd_agent::daemon {

// Prometheus's text format, from `status --json`. What the status lacks is left out, never given as 0.
[[nodiscard]] std::string metrics_text(Json status);

}  // namespace etcd_agent::daemon
