#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "etcd_agent/backup/compare.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::backup {
namespace {

// How the request that wrote this begins, in a WAL entry.
std::string as_put_request(std::string_view key, std::string_view value) {
  std::string request;
  protozero::pbf_writer writer(request);
  writer.add_bytes(1, key.data(), key.size());
  if (!value.empty()) {
    writer.add_bytes(2, value.data(), value.size());
  }
  return request;
}

// Capture abandons a timeline when etcd disagrees with its last revision. That is a split brain, or else a
// flipped byte in that very record. It is the second if the WAL has what the backup says and lacks what the
// db says.
Result<bool> wal_sides_with(Source& source, const Chain& chain, const store::BoltReader& db,
                            const std::vector<store::WalSegment>& wal) {
  const std::int64_t revision = chain.last_revision();
  std::set<std::string> of_backup;
  std::set<std::string> of_db;
  TRY(read_changes(source, chain, revision - 1, [&](const Change& change) -> Result<bool> {
    for (const Event& event : change.events) {
      if (!event.deleted) {
        of_backup.insert(as_put_request(event.item.key, event.item.value));
      }
    }
    return false;
  }));
  TRY(store::for_each_write(db, [&](const store::Write& write) -> Result<> {
    if (write.revision.main == revision && !write.revision.tombstone) {
      of_db.insert(as_put_request(write.item.key, write.item.value));
    }
    return {};
  }));
  if (of_backup.empty() || of_db.empty()) {
    return false;
  }
  TRY(store::scan_wal(wal, store::WalScope::everything, [&](const store::WalEntry& entry) -> Result<> {
    const auto is_logged = [&](const std::string& request) { return entry.data.contains(request); };
    std::erase_if(of_backup, is_logged);
    std::erase_if(of_db, is_logged);
    return {};
  }));
  return of_backup.empty() && !of_db.empty();
}

}  // namespace

Result<std::vector<Chain>> chains_of_history(Source& source, const Identity& identity,
                                             const store::BoltReader* db,
                                             const std::vector<store::WalSegment>& wal) {
  auto chains = TRY(source.chains());
  std::erase_if(chains, [&](const Chain& chain) { return chain.identity != identity; });
  std::ranges::stable_sort(chains, {}, [](const Chain& chain) { return chain.full.revision; });

  std::map<std::string, const Chain*> abandoned;  // each timeline's chain that has its last change
  for (const Chain& chain : chains) {
    if (chain.abandoned && !chain.segments.empty()) {
      abandoned[chain.timeline] = &chain;
    }
  }
  std::set<std::string> vindicated;
  for (const auto& [timeline, chain] : abandoned) {
    if (db != nullptr && wal_sides_with(source, *chain, *db, wal).value_or(false)) {
      vindicated.insert(timeline);
    }
  }
  std::erase_if(chains,
                [&](const Chain& chain) { return chain.abandoned && !vindicated.contains(chain.timeline); });
  return chains;
}

}  // namespace etcd_agent::backup
