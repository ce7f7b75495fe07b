// Turns a full snapshot and its changes into one db file, without running etcd.
#pragma once

#include "etcd_agent/backup/plan.hpp"
#include "etcd_agent/base/version.hpp"

namespace etcd_agent::backup {

// For a lease that had ended before capture could ask for its TTL.
inline constexpr std::chrono::seconds ended_lease_ttl{30};
// For a lease in another tool's backups, which record no TTL at all.
inline constexpr std::chrono::seconds foreign_lease_ttl{3600};

struct Merged {
  Full full;                  // the one that was used
  std::int64_t revision = 0;  // at which etcd will resume
  std::optional<Version> cluster_version;
  Strings notes;
};

// Writes `db_file` durably. With `resume_at`, etcd resumes at that higher revision and takes all earlier ones
// for compacted; it does that too for those before the plan's revision if any changes were merged.
Result<Merged> merge(Source& source, const Plan& plan, const Path& db_file,
                     std::optional<std::int64_t> resume_at, const Workshop& workshop);

// Writes what `etcdctl snapshot save` would have written at the plan's revision.
Result<Merged> export_snapshot(Source& source, const Plan& plan, const Path& file, const Workshop& workshop);

}  // namespace etcd_agent::backup
