// Reading backups from wherever they are. These block on the network.
#pragma once

#include <memory>

#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::offsite {

// What `--from` names, unless that is a snapshot file: a directory or a remote, with our backups or
// Gardener's. One that has none gives a source without chains.
Result<std::unique_ptr<backup::Source>> open_source(const config::Config& config, const std::string& from);

// Why backup.remote forbids a first database, if it does: it holds backups, or cannot say.
[[nodiscard]] std::optional<std::string> sign_of_earlier_database(const config::Config& config);

// Whether backup.remote could be used: rclone, the credentials and the passphrase. Needs no network.
Result<> check_setup(const config::Config& config);

}  // namespace etcd_agent::offsite
