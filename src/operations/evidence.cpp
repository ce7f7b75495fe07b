#include "evidence.hpp"

#include "etcd_agent/backup/compare.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {

std::string Evidence::doubt_about_wal() const {
  if (segments.empty()) {
    return "the WAL is missing";
  }
  if (!wal.damage.empty()) {
    return wal.damage;
  }
  if (wal.stray_bytes) {
    return fmt::format("the WAL breaks off at entry {}, with more data after it", wal.last_index);
  }
  if (wal.last_index < raft_index) {
    return fmt::format("the WAL ends at entry {}, but there was an entry {}", wal.last_index, raft_index);
  }
  return "";
}

Result<Evidence> gather_evidence(const config::Config& config, const datadir::Location& location,
                                 backup::Source& backups) {
  const datadir::Manifest& manifest = *location.manifest;
  const backup::Identity identity{manifest.identity.uuid, manifest.identity.generation};
  Evidence evidence{.segments = TRY(store::list_wal(store::wal_dir(location.data_dir))),
                    .snaps = TRY(store::list_snaps(store::snap_dir(location.data_dir))),
                    .revision = manifest.backed_up_revision};
  evidence.wal = TRY(store::scan_wal(evidence.segments, store::WalScope::everything));
  evidence.raft_index =
      std::max(evidence.wal.committed, evidence.snaps.empty() ? 0 : evidence.snaps[0].position.index);
  const auto db = store::BoltReader::open(store::db_file(location.data_dir));
  evidence.history =
      TRY(backup::chains_of_history(backups, identity, db ? &*db : nullptr, evidence.segments));
  if (db) {
    if (const auto summary = store::summarize(*db)) {
      evidence.db = *summary;
      evidence.revision = std::max(evidence.revision, summary->revision);
      evidence.raft_index = std::max(evidence.raft_index, summary->consistent_index);
    }
  }
  for (const backup::Chain& chain : evidence.history) {
    evidence.revision = std::max(evidence.revision, chain.furthest_revision());
  }
  for (const backup::Headless& timeline : TRY(backups.headless())) {
    if (timeline.identity == identity && !timeline.abandoned) {
      evidence.revision = std::max(evidence.revision, timeline.last_revision);
    }
  }
  const datadir::HostMemory memory = TRY(datadir::read_memory(config.site.state_dir));
  if (memory.database == manifest.identity) {
    evidence.raft_index = std::max(evidence.raft_index, memory.raft_index);
  }
  return evidence;
}

}  // namespace etcd_agent::operations
