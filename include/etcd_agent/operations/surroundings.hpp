// What `import` needs to know of this host.
#pragma once

#include "etcd_agent/config/import.hpp"

namespace etcd_agent::operations {

// It only looks, and needs neither systemd nor a running etcd.
[[nodiscard]] config::Surroundings survey_host();

}  // namespace etcd_agent::operations
