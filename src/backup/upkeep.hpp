// What the repository needs besides capture: a new full snapshot, or fewer old files.
#pragma once

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/take.hpp"
#include "head.hpp"

namespace etcd_agent::backup {

std::optional<Chain> newest_chain(const std::vector<Timeline>& timelines, const std::string& timeline);

// The reason for a full snapshot, if there is one. `head` must have been durable before the listing.
std::optional<std::string> why_full(const config::Backup& settings, const std::vector<Timeline>& timelines,
                                    const Head& head, std::uint64_t auth, TakeFull when);

struct Pruning {
  std::vector<std::string> files;  // in the order to delete them
  std::vector<std::string> cut;    // fulls that stay, and lose changes before the next that stays
  std::optional<Chain> last;       // which is kept, and had better be good
  std::uint64_t kept_bytes = 0;
};

Result<Pruning> plan_pruning(const config::Backup& settings, const std::vector<Timeline>& timelines);
Result<> prune(const Path& directory, const Pruning& pruning);

}  // namespace etcd_agent::backup
