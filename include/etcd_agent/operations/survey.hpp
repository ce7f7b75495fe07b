#pragma once

#include "etcd_agent/config/import.hpp"

namespace etcd_agent::operations {

// This host, as import needs to know it. It only looks, and needs neither systemd nor a running etcd.
[[nodiscard]] config::Surroundings survey_host();

}  // namespace etcd_agent::operations
