// Where the data is. All but check_volume touch the volume, so the daemon itself may not call them.
#pragma once

#include <optional>

#include "etcd_agent/config/config.hpp"
#include "etcd_agent/datadir/manifest.hpp"
#include "etcd_agent/host/account.hpp"

namespace etcd_agent::datadir {

// Fails, with the next step, unless the volume is there and writable. Reads only the mount table and sysfs.
Result<> check_volume(const config::Data& data);

[[nodiscard]] bool holds_data(const Path& data_dir);

struct Location {
  Path data_dir;
  std::optional<Manifest> manifest;
};

// The manifest's directory; or else data found in any known layout; or else the configured one. Changes
// nothing.
Result<Location> locate(const config::Config& config);
// Like locate, after check_volume, and data found without a manifest gets one.
Result<Location> adopt(const config::Config& config);

// Why an empty database must not be made, if it must not: a sign that one existed.
Result<std::optional<std::string>> sign_of_earlier_database(const config::Config& config);
// Writes a manifest that lets the next start create the database. Refuses if the volume has one.
Result<Location> plan_first_database(const config::Config& config);

// Whom etcd runs as. Empty with the process runner, which keeps the caller's user.
Result<std::optional<host::Account>> etcd_account(const config::Config& config);
// Makes the directory if need be, and gives it and all in it to etcd's user, mode 0700.
Result<> hand_to_etcd(const config::Config& config, const Path& data_dir);

}  // namespace etcd_agent::datadir
