// Which etcd the data belongs to, and which it belonged to before.
#pragma once

#include <optional>
#include <vector>

#include "etcd_agent/datadir/layout.hpp"

namespace etcd_agent::datadir {

// Its details are "from" and "to", the releases of the step under way, and "undo" once it has failed.
inline constexpr std::string_view upgrade_intent = "upgrade";

// The db's own cluster version decides the series, except during an upgrade. The manifest and version.txt
// stand in for it, and give the patch level. Empty for new data.
Result<std::optional<Version>> data_version(const Location& location);

// Empty also for a db that cannot be read; judging that is for check_soundness.
[[nodiscard]] std::optional<Version> read_cluster_version(const Path& data_dir);

// Kubernetes' migration tool keeps "3.5.30/etcd3" in version.txt, and refuses data without it.
Result<std::optional<Version>> read_version_file(const Path& data_dir);
Result<> write_version_file(const Path& data_dir, Version version);

// Kept on the volume, so that either controller can roll back.
struct UpgradeHistory {
  std::string database;          // its UUID
  std::vector<Version> earlier;  // the releases that it has been upgraded from
  // The target of an upgrade that failed or was rolled back. Consent in advance does not cover it.
  std::optional<Version> held_back;
};
// Another database's history counts as none.
Result<UpgradeHistory> read_upgrade_history(const Path& base_dir, const Identity& identity);
Result<> update_upgrade_history(const Path& base_dir, const Identity& identity,
                                const std::function<void(UpgradeHistory&)>& change);

}  // namespace etcd_agent::datadir
