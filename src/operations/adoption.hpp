#pragma once

#include <optional>

#include "etcd_agent/config/config.hpp"
#include "etcd_agent/host/systemd.hpp"

namespace etcd_agent::operations {

// Deals with an etcd that runs in the unit without having come through launch, and says what it did.
// Refuses if that etcd has other data that someone has written to.
Result<std::optional<std::string>> take_over_running_etcd(const config::Config& config,
                                                          host::Systemd& systemd, bool dry_run);

}  // namespace etcd_agent::operations
