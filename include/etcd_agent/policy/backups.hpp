// When a full snapshot is due, and which backups to keep.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "etcd_agent/config/backup.hpp"

namespace etcd_agent::policy {

// The newest full snapshot, and the changes since.
struct ChainGrowth {
  WallTime full_time;
  std::int64_t revisions = 0;
  std::uint64_t change_bytes = 0;
};

// The reason, if one is due. Only the interval waits for the window.
std::optional<std::string> full_due(const ChainGrowth& chain, const config::Backup& settings, WallTime now);

// A full snapshot, and the changes from it to the next.
struct StoredChain {
  WallTime time;  // of the full
  WallTime end;   // of the last change
  std::uint64_t full_bytes = 0;
  std::uint64_t change_bytes = 0;
  bool continues_previous = false;  // no gap lies between the chain before it and this one
  bool pinned = false;
  bool proved = false;  // the last one that a drill restored
};

struct Kept {
  bool full = false;
  bool changes = false;

  bool operator==(const Kept&) const = default;
};

// One verdict for each chain, oldest first. The last chain and pinned ones are kept whatever the limits.
std::vector<Kept> plan_retention(std::span<const StoredChain> chains, const config::Backup& settings,
                                 std::uint64_t max_bytes, WallTime now);

}  // namespace etcd_agent::policy
