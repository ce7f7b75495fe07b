#include "replayer.hpp"

#include <ranges>

#include "etcd_agent/backup/compare.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/operations/restore.hpp"
#include "etcd_agent/store/paths.hpp"
#include "private_etcd.hpp"

namespace etcd_agent::operations {

Replayer::Replayer(const config::Config& config, Path data_dir, const Evidence& evidence,
                   datadir::Binary binary, backup::Source& backups, const backup::Workshop& workshop)
    : data_dir_(std::move(data_dir)),
      dir_(workshop.scratch_dir),
      evidence_(evidence),
      binary_(std::move(binary)),
      backups_(backups),
      workshop_(workshop),
      member_(new_member(config)) {
  if (evidence.wal.ids.member != 0) {
    member_.ids = evidence.wal.ids;
  }
}

Result<> Replayer::clear_member() const {
  TRY(remove_tree(store::member_dir(dir_)));
  return store::make_member_dirs(dir_);
}

// Best first.
std::vector<Replayer::Base> Replayer::bases() {
  std::vector<Base> found;
  if (evidence_.db) {
    const Path own = store::db_file(data_dir_);
    std::error_code ignored;
    found.push_back({"the present db", std::filesystem::file_size(own, ignored),
                     [own](const Path& path) { return copy_durably(own, path); }});
  }
  for (const backup::Chain& chain : evidence_.history | std::views::reverse) {
    found.push_back({"the full snapshot of " + format_time(chain.full.time), chain.full.raw_bytes,
                     [this, &chain](const Path& path) -> Result<> {
                       TRY(backup::unpack(backups_, chain.full, path, store::Durability::durable, workshop_));
                       return {};
                     }});
  }
  if (!evidence_.segments.empty() && evidence_.segments[0].first_index == 0 &&
      !evidence_.wal.began_with_restore()) {
    found.push_back(
        {"nothing", 0, [this](const Path& path) { return store::create_empty_database(path, member_); }});
  }
  return found;
}

Result<> Replayer::check_against_backups(const Path& db) {
  const auto comparison =
      TRY(backup::compare(TRY(store::BoltReader::open(db)), backups_, evidence_.history, workshop_));
  values_differed_ |= comparison.differences > 0;
  return comparison.differences == 0 ? Result<>() : store::damage("{}", comparison.examples.front());
}

Result<Replayed> Replayer::replay_on(const Base& base) {
  // The db grows by at most what the WAL holds, and the WAL is written twice over.
  TRY(backup::require_space(dir_, (2 * base.bytes) + ((evidence_.segments.size() + 1) * 64 * MiB), 0,
                            "repair"));
  const Path db = store::db_file(dir_);
  TRY(base.put_at(db));
  TRY(store::check_database(TRY(store::BoltReader::open(db))));
  workshop_.progress("Replaying the WAL", 0, 0);
  const store::Replay replay = TRY(replay_wal(binary_, dir_, evidence_.segments, member_));
  TRY(check_against_backups(db));
  return Replayed{base.name, TRY(store::summarize(TRY(store::BoltReader::open(db)))).revision, replay};
}

Result<std::optional<Replayed>> Replayer::replay_furthest() {
  const std::int64_t newest_full = evidence_.history.empty() ? 0 : evidence_.history.back().full.revision;
  std::optional<Replayed> best;
  for (const Base& base : bases()) {
    TRY(clear_member());
    const auto replayed = replay_on(base);
    if (!replayed) {
      // These say nothing about the base, and a worse way must not be chosen because of them.
      if (store::is_hosts_fault(replayed.error())) {
        return std::unexpected(replayed.error());
      }
      rejected_.push_back(fmt::format("Starting from {} failed: {}", base.name, replayed.error().message));
      continue;
    }
    if (!best || replayed->revision > best->revision) {
      best = *replayed;
      TRY(rename_durably(store::db_file(dir_), best_db()));
    }
    // An older base has more of the same log to get through, and so cannot get further.
    if (best->revision >= newest_full) {
      break;
    }
  }
  return best;
}

Result<std::string> Replayer::join_original_log(const Replayed& replayed) {
  if (replayed.replay.several_members) {
    return "the cluster's members changed within the WAL";
  }
  if (replayed.replay.last_index != evidence_.wal.last_index) {
    return fmt::format("the WAL does not continue from {}", replayed.base);
  }
  if (replayed.revision < evidence_.revision) {
    return fmt::format("the WAL leads only to revision {}, but there was a revision {}", replayed.revision,
                       evidence_.revision);
  }
  TRY(rename_durably(best_db(), store::db_file(dir_)));
  for (const store::WalSegment& segment : evidence_.segments) {
    TRY(copy_durably(segment.path, store::wal_dir(dir_) / segment.path.filename()));
  }
  for (const store::SnapFile& snap : evidence_.snaps) {
    TRY(copy_durably(snap.path, store::snap_dir(dir_) / snap.path.filename()));
  }
  const auto soundness = TRY(datadir::check_soundness(dir_, datadir::Depth::thorough));
  if (soundness.verdict == datadir::Soundness::Verdict::sound) {
    return "";
  }
  TRY(rename_durably(store::db_file(dir_), best_db()));
  return soundness.problem.empty() ? "the WAL has no entries" : soundness.problem;
}

}  // namespace etcd_agent::operations
