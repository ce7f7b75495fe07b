// Several etcds on one host, each with a configuration of its own.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::config {

// Fails if another instance on this host has one of the same ports or directories.
Result<> check_against_other_instances(const Config& config);

}  // namespace etcd_agent::config
