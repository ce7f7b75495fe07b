// Backups of the etcd that this host runs.
#pragma once

#include "etcd_agent/backup/take.hpp"
#include "etcd_agent/config/config.hpp"
#include "etcd_agent/control/records.hpp"

namespace etcd_agent::operations {

[[nodiscard]] backup::Subject backup_subject(const config::Config& config, const control::Started& started);

// backup::back_up, and then the revision goes into the manifest. Refuses unless etcd is serving here.
// It works with backup.enabled = false too, which only turns off what the daemon does unasked.
Result<backup::Taken> back_up(const config::Config& config, backup::TakeFull full,
                              const std::string& pin = {});

// Notes in the manifest how far the daemon's capture has got, if etcd still serves that database here.
Result<> record_backed_up(const config::Config& config, const backup::Identity& identity,
                          std::int64_t revision);

}  // namespace etcd_agent::operations
