// bbolt has no checksum of its data, so only a second copy can show that a byte has changed.
#pragma once

#include "etcd_agent/backup/plan.hpp"
#include "etcd_agent/store/bolt_reader.hpp"
#include "etcd_agent/store/wal.hpp"

namespace etcd_agent::backup {

struct Comparison {
  std::int64_t records = 0;   // in the db
  std::int64_t compared = 0;  // of those, how many a backup has too
  std::int64_t differences = 0;
  Strings examples;    // the first few differences
  Strings unreadable;  // backups that could not take part
};

// The chains that hold this database's own history, oldest first. `db` may be null if it cannot be read.
Result<std::vector<Chain>> chains_of_history(Source& source, const Identity& identity,
                                             const store::BoltReader* db,
                                             const std::vector<store::WalSegment>& wal);

// Checks the db's structure, and then each record against the oldest backup of it: a snapshot taken after
// the damage has the damage too. Memory is 32 bytes for each record.
Result<Comparison> compare(const store::BoltReader& db, Source& source, const std::vector<Chain>& history,
                           const Workshop& workshop);

}  // namespace etcd_agent::backup
