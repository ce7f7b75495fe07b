#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::service {

// Has `etcd-agent` make the certificates that are missing, and refuse those that etcd would die on. That
// takes a second program, so files that have passed and not changed since are not looked at again unless
// `in_doubt`.
Result<> prepare_certificates(const config::Config& config, bool new_site, bool in_doubt);

}  // namespace etcd_agent::service
