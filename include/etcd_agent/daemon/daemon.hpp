// `etcd-agent run`, and the one probe that stands in for it.
#pragma once

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::daemon {

// Until SIGTERM or SIGINT. Fails with EINVAL if there is no configuration to run on.
Result<> run(const Path& config_file, const std::string& instance);

// For a status with the daemon away. Takes up to the short deadline.
[[nodiscard]] policy::Status probe_once(const control::Records& records, const Path& state_dir);

}  // namespace etcd_agent::daemon
