// etcd reads its CAs only when it starts, so a change of them takes a restart.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

// Whether a CA file has changed under the etcd that runs here.
[[nodiscard]] bool runs_on_old_trust(const config::Config& config);

}  // namespace etcd_agent::operations
