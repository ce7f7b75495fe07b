// Changes of certificates and credentials under a running etcd.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

// Has probes and backups use the configured login and agent's certificate from now on. Those are the agent's
// own affair, so they need no restart.
Result<> take_up_credentials(const config::Config& config);

// Whether a CA file has changed under the etcd that runs here. It reads them only when it starts.
[[nodiscard]] bool runs_on_old_trust(const config::Config& config);

}  // namespace etcd_agent::operations
