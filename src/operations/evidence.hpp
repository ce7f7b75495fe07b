// Everything on record about how far damaged data had got, which a repair must reach to lose nothing.
#pragma once

#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/snap.hpp"

namespace etcd_agent::operations {

struct Evidence {
  std::optional<store::DatabaseSummary> db;  // if that much of it can be read
  std::vector<store::WalSegment> segments;
  store::WalSummary wal;
  std::vector<store::SnapFile> snaps;
  std::vector<backup::Chain> history;
  std::int64_t revision = 0;
  std::uint64_t raft_index = 0;

  // Why the WAL cannot be taken to hold every acknowledged write; empty if it can.
  [[nodiscard]] std::string doubt_about_wal() const;
};

// `location` has a manifest.
Result<Evidence> gather_evidence(const config::Config& config, const datadir::Location& location,
                                 backup::Source& backups);

}  // namespace etcd_agent::operations
