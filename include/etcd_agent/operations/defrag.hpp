// Giving a running etcd's waste back, and clearing NOSPACE.
#pragma once

#include <cstdint>
#include <string>

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/records.hpp"
#include "etcd_agent/policy/space.hpp"

namespace etcd_agent::operations {

// Without the disk's figures, so the daemon may call it.
[[nodiscard]] policy::SpaceUsage space_usage(const client::Status& status, const control::Started& started);

struct DefragRequest {
  bool dry_run = false;
  bool keep_nospace = false;    // refuse under NOSPACE, rather than compact
  bool without_backup = false;  // under NOSPACE, compact even though the history cannot be backed up
};

struct Defragged {
  std::uint64_t size_before = 0;
  std::uint64_t size_after = 0;  // in a dry run, an estimate
  bool had_alarm = false;
  bool still_full = false;  // live data alone fills the quota, so NOSPACE stays
  std::int64_t revision = 0;
  std::string summary;
};

// Under NOSPACE it first backs up and compacts the history, and afterwards disarms. Refuses under CORRUPT.
Result<Defragged> defragment(const config::Config& config, const DefragRequest& request);

}  // namespace etcd_agent::operations
