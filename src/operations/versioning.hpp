// What upgrade and rollback share.
#pragma once

#include <optional>
#include <string>

#include "etcd_agent/control/records.hpp"
#include "etcd_agent/datadir/layout.hpp"

namespace etcd_agent::operations {

// The backup repository's label for the chain from before the data left a series.
inline constexpr std::string_view upgrade_pin_prefix = "last-of-etcd-";
[[nodiscard]] std::string upgrade_pin(Version series);

// Empty unless etcd serves on this host.
[[nodiscard]] std::optional<control::Started> serving_etcd(const config::Config& config);

// Where a change of version sets out from.
struct LiveData {
  datadir::Location location;
  Version version;
  bool serving = false;
};
Result<LiveData> find_live_data(const config::Config& config);

// Takes `target` out of consent in advance.
Result<> hold_back(const config::Config& config, const datadir::Identity& identity, Version target);

Result<> check_member_count(std::size_t members);
// For that many copies of the db, and a WAL beside them. `purpose` is a noun.
Result<> check_room_for_copies(const Path& data_dir, int copies, std::string_view purpose);

// "the v2 store has 2 keys (/a, /b)".
[[nodiscard]] std::string describe_v2_keys(const Strings& keys);

}  // namespace etcd_agent::operations
