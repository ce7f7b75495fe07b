// Bringing back an earlier state from backups.
#pragma once

#include <functional>
#include <memory>

#include "etcd_agent/backup/merge.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/store/data_dir.hpp"

namespace etcd_agent::operations {

// Added to the highest revision known, so that the new one is above any that a client has seen.
inline constexpr std::int64_t revision_bump = 1'000'000'000;

using Progress = decltype(backup::Workshop::progress);

// What --from names: a snapshot file, a repository or a remote. Empty is backup.dir.
Result<std::unique_ptr<backup::Source>> open_backups(const config::Config& config, const std::string& from);

// The configured member, with new IDs, so that no member of the old cluster can take it for its own.
[[nodiscard]] store::Member new_member(const config::Config& config);
// The next generation of this volume's database, or on a new volume of the one that `source` has.
Result<datadir::Identity> next_identity(const config::Config& config, const datadir::Location& location,
                                        backup::Source& source, const backup::Identity& restored);

struct Staged {
  backup::Merged merged;
  Version etcd_version;
};

// Checks the space, and makes `staging` a whole data directory for that etcd: by default the backup's own
// series if this host has it, or else the configured binary.
Result<Staged> stage_restore(const config::Config& config, const Staging& staging, backup::Source& source,
                             const backup::Plan& plan, std::optional<Version> etcd_version,
                             std::optional<std::int64_t> resume_at, const Progress& progress);

struct RestoreRequest {
  backup::Point point;
  std::string from;
  bool bump = true;
  bool dry_run = false;
  Progress progress = backup::Workshop{}.progress;
};

struct RestoreReport {
  Path data_dir;
  std::string source;
  backup::Full full;
  std::int64_t revision = 0;
  WallTime time{};
  std::int64_t resumes_at = 0;
  std::int64_t replaced_revision = 0;  // of the data that makes way; 0: none, or unreadable
  Strings consequences;                // sentences: what will happen, and what is lost
  Strings notes;                       // what came up on the way
  Path kept;
};

// Nothing is written before `agree` has accepted the consequences, and etcd serves until the swap.
Result<RestoreReport> restore(const config::Config& config, const RestoreRequest& request,
                              const std::function<Result<>(const RestoreReport&)>& agree);

}  // namespace etcd_agent::operations
