// The files that put etcd.service and /etc/init.d/etcd in the agent's hands, and their removal.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

// Checks the configuration, adopts a running etcd, writes the host files and accepts the configuration.
// Like uninstall, it gives a sentence for each change that it made, or would make.
Result<Strings> install(const config::Config& config, bool dry_run);
// Leaves etcd running, and `systemctl start etcd` serving the same data.
Result<Strings> uninstall(const config::Site& site, bool dry_run);

// The host files that install would rewrite. Never touches the volume.
[[nodiscard]] std::vector<Path> stale_host_files(const config::Config& config);

}  // namespace etcd_agent::operations
