// The ID that etcd gives a cluster founded from the configured table.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::cluster {

[[nodiscard]] std::uint64_t founding_id(const config::Config& config);

}  // namespace etcd_agent::cluster
