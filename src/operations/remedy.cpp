#include "remedy.hpp"

#include <ranges>

#include "etcd_agent/backup/compare.hpp"
#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/snapshot_file.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/snap.hpp"
#include "private_etcd.hpp"

namespace etcd_agent::operations {
namespace {

// Everything on record about how far the data had got.
struct Evidence {
  std::optional<store::DatabaseSummary> db;  // if that much of it can be read
  std::vector<store::WalSegment> segments;
  store::WalSummary wal;
  std::vector<store::SnapFile> snaps;
  std::vector<backup::Chain> history;
  std::int64_t revision = 0;
  std::uint64_t raft_index = 0;

  // Why the WAL cannot be taken to hold every acknowledged write; empty if it can.
  [[nodiscard]] std::string doubt_about_wal() const {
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
};

Result<Evidence> gather_evidence(const config::Config& config, const datadir::Location& location,
                                 backup::Source& backups) {
  const datadir::Manifest& manifest = *location.manifest;
  Evidence evidence{.segments = TRY(store::list_wal(store::wal_dir(location.data_dir))),
                    .snaps = TRY(store::list_snaps(store::snap_dir(location.data_dir))),
                    .revision = manifest.backed_up_revision};
  evidence.wal = TRY(store::scan_wal(evidence.segments, store::WalScope::everything));
  evidence.raft_index =
      std::max(evidence.wal.committed, evidence.snaps.empty() ? 0 : evidence.snaps[0].position.index);
  const auto db = store::BoltReader::open(store::db_file(location.data_dir));
  evidence.history =
      TRY(backup::chains_of_history(backups, {manifest.identity.uuid, manifest.identity.generation},
                                    db ? &*db : nullptr, evidence.segments));
  if (db) {
    if (const auto summary = store::summarize(*db)) {
      evidence.db = *summary;
      evidence.revision = std::max(evidence.revision, summary->revision);
      evidence.raft_index = std::max(evidence.raft_index, summary->consistent_index);
    }
  }
  for (const backup::Chain& chain : evidence.history) {
    evidence.revision = std::max(evidence.revision, chain.full.revision);
    for (const backup::Segment& segment : chain.segments) {
      evidence.revision = std::max(evidence.revision, segment.last_revision);
    }
  }
  const datadir::HostMemory memory = TRY(datadir::read_memory(config.site.state_dir));
  if (memory.database == manifest.identity) {
    evidence.raft_index = std::max(evidence.raft_index, memory.raft_index);
  }
  return evidence;
}

// A db that a replay could start from.
struct Base {
  std::string name;
  std::uint64_t bytes = 0;
  std::function<Result<>(const Path&)> put_at;
};

struct Replayed {
  std::string base;
  std::int64_t revision = 0;
  store::Replay replay;
};

class Search {
 public:
  Search(const config::Config& config, const datadir::Location& location, const Staging& staging,
         const Progress& progress)
      : config_(config),
        location_(location),
        staging_(staging),
        backups_(config.backup.dir),
        workshop_{.scratch_dir = staging.dir(), .progress = progress} {}

  Result<Prepared> run(bool may_lose) {
    evidence_ = TRY(gather_evidence(config_, location_, backups_));
    if (evidence_.db && evidence_.db->members > 1) {
      return nothing("This is one member of several. Remove it from the cluster and add it again");
    }
    const auto version = location_.manifest->etcd_version
                             ? location_.manifest->etcd_version
                             : evidence_.db.value_or(store::DatabaseSummary{}).cluster_version;
    binary_ = TRY(datadir::choose_binary(config_, version));
    doubt_ = evidence_.doubt_about_wal();
    if (!doubt_.empty() && !may_lose) {
      return nothing(doubt_);
    }

    const auto replayed = TRY(replay_furthest());
    if (replayed && doubt_.empty()) {
      doubt_ = TRY(join_original_log(*replayed));
      if (doubt_.empty()) {
        // Later snapshots may have copied a wrong value. A new generation begins its backups afresh.
        const datadir::Identity identity = values_differed_
                                               ? TRY(next_identity(config_, location_, backups_, {}))
                                               : location_.manifest->identity;
        return offer(Remedy::Way::replay, replayed->revision, identity,
                     {fmt::format("The db is rebuilt from {} and the WAL, up to revision {}", replayed->base,
                                  replayed->revision),
                      "No acknowledged write is lost"});
      }
    }
    if (!may_lose) {
      return nothing(doubt_.empty() ? "no good db is left to replay the WAL on" : doubt_);
    }
    return lose_least(replayed);
  }

 private:
  Prepared nothing(const std::string& why) const {
    Prepared prepared{.remedy = {.known_revision = evidence_.revision, .consequences = {why}}};
    prepared.remedy.consequences.insert(prepared.remedy.consequences.end(), rejected_.begin(),
                                        rejected_.end());
    return prepared;
  }

  Prepared offer(Remedy::Way way, std::int64_t revision, const datadir::Identity& identity,
                 Strings consequences) const {
    return {.remedy = {.way = way,
                       .revision = revision,
                       .known_revision = std::max(revision, evidence_.revision),
                       .consequences = std::move(consequences)},
            .successor = {identity, binary_.version}};
  }

  // Best first.
  std::vector<Base> bases(const store::Member& member) {
    std::vector<Base> found;
    if (evidence_.db) {
      const Path own = store::db_file(location_.data_dir);
      std::error_code ignored;
      found.push_back({"the present db", std::filesystem::file_size(own, ignored),
                       [own](const Path& path) { return copy_durably(own, path); }});
    }
    for (const backup::Chain& chain : evidence_.history | std::views::reverse) {
      found.push_back(
          {"the full snapshot of " + format_time(chain.full.time), chain.full.raw_bytes,
           [this, &chain](const Path& path) -> Result<> {
             TRY(backup::unpack(backups_, chain.full, path, store::Durability::durable, workshop_));
             return {};
           }});
    }
    if (!evidence_.segments.empty() && evidence_.segments[0].first_index == 0 &&
        !evidence_.wal.began_with_restore()) {
      found.push_back(
          {"nothing", 0, [member](const Path& path) { return store::create_empty_database(path, member); }});
    }
    return found;
  }

  Result<> check_against_backups(const Path& db) {
    const auto comparison =
        TRY(backup::compare(TRY(store::BoltReader::open(db)), backups_, evidence_.history, workshop_));
    values_differed_ |= comparison.differences > 0;
    return comparison.differences == 0 ? Result<>() : store::damage("{}", comparison.examples.front());
  }

  Result<Replayed> replay_on(const Base& base, const store::Member& member) {
    // The db grows by at most what the WAL holds, and the WAL is written twice over.
    TRY(backup::require_space(staging_.dir(), (2 * base.bytes) + ((evidence_.segments.size() + 1) * 64 * MiB),
                              0, "repair"));
    const Path db = store::db_file(staging_.dir());
    TRY(base.put_at(db));
    TRY(store::check_database(TRY(store::BoltReader::open(db))));
    workshop_.progress("Replaying the WAL", 0, 0);
    const store::Replay replay = TRY(replay_wal(binary_, staging_.dir(), evidence_.segments, member));
    TRY(check_against_backups(db));
    return Replayed{base.name, TRY(store::summarize(TRY(store::BoltReader::open(db)))).revision, replay};
  }

  // Leaves the result at best_db().
  Result<std::optional<Replayed>> replay_furthest() {
    store::Member member = new_member(config_);
    if (evidence_.wal.ids.member != 0) {
      member.ids = evidence_.wal.ids;
    }
    const std::int64_t newest_full = evidence_.history.empty() ? 0 : evidence_.history.back().full.revision;
    std::optional<Replayed> best;
    for (const Base& base : bases(member)) {
      TRY(remove_tree(store::member_dir(staging_.dir())));
      TRY(store::make_member_dirs(staging_.dir()));
      const auto replayed = replay_on(base, member);
      if (!replayed) {
        // These say nothing about the base, and a worse way must not be chosen because of them.
        if (replayed.error().number != 0 && !store::is_damage(replayed.error())) {
          return std::unexpected(replayed.error());
        }
        rejected_.push_back(fmt::format("Starting from {} failed: {}", base.name, replayed.error().message));
        continue;
      }
      if (!best || replayed->revision > best->revision) {
        best = *replayed;
        TRY(rename_durably(store::db_file(staging_.dir()), best_db()));
      }
      // An older base has more of the same log to get through, and so cannot get further.
      if (best->revision >= newest_full) {
        break;
      }
    }
    return best;
  }

  [[nodiscard]] Path best_db() const { return staging_.dir() / "replayed.db"; }

  // Puts the replayed db together with a copy of the WAL and the raft snapshots. Gives the reason if that
  // cannot be shown to lose nothing.
  Result<std::string> join_original_log(const Replayed& replayed) {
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
    const Path& dir = staging_.dir();
    TRY(rename_durably(best_db(), store::db_file(dir)));
    for (const store::WalSegment& segment : evidence_.segments) {
      TRY(copy_durably(segment.path, store::wal_dir(dir) / segment.path.filename()));
    }
    for (const store::SnapFile& snap : evidence_.snaps) {
      TRY(copy_durably(snap.path, store::snap_dir(dir) / snap.path.filename()));
    }
    const auto soundness = TRY(datadir::check_soundness(dir, datadir::Depth::thorough));
    if (soundness.verdict == datadir::Soundness::Verdict::sound) {
      return "";
    }
    TRY(rename_durably(store::db_file(dir), best_db()));
    return soundness.problem.empty() ? "the WAL has no entries" : soundness.problem;
  }

  Result<Staged> stage(backup::Source& source, const backup::Plan& plan) {
    TRY(remove_tree(store::member_dir(staging_.dir())));
    TRY(store::make_member_dirs(staging_.dir()));
    const std::int64_t resume_at = std::max(plan.revision, evidence_.revision) + revision_bump;
    return stage_restore(config_, staging_, source, plan, binary_.version, resume_at, workshop_.progress);
  }

  // Stages the chain that gets furthest beyond `revision` without being damaged itself.
  Result<std::optional<backup::Plan>> stage_backups_beyond(std::int64_t revision) {
    for (const backup::Chain& chain : evidence_.history | std::views::reverse) {
      if (chain.last_revision() <= revision) {
        continue;
      }
      backup::Plan plan = TRY(backup::survey(backups_, chain, {}, workshop_));
      if (plan.revision <= revision) {
        continue;
      }
      const auto staged = stage(backups_, plan);
      const auto checked =
          staged ? check_against_backups(store::db_file(staging_.dir())) : std::unexpected(staged.error());
      if (checked) {
        return plan;
      }
      if (!store::is_damage(checked.error())) {
        return std::unexpected(checked.error());
      }
      rejected_.push_back(fmt::format("Restoring {} failed: {}", chain.full.name, checked.error().message));
    }
    return std::nullopt;
  }

  Result<Prepared> lose_least(const std::optional<Replayed>& replayed) {
    // A replay that found no write at all has saved nothing, and would be an empty database where one
    // existed.
    const bool salvageable = replayed && replayed->revision > 1;
    const auto plan = TRY(stage_backups_beyond(salvageable ? replayed->revision : 0));
    if (!plan && !salvageable) {
      return nothing(
          fmt::format("Neither the db, the WAL nor {} has usable data. Restore from elsewhere with "
                      "`etcd-agent restore --from`",
                      config_.backup.dir));
    }
    const std::int64_t revision = plan ? plan->revision : replayed->revision;
    Strings consequences;
    if (plan) {
      consequences = {
          fmt::format("The backups are restored, up to revision {} of {}", revision, format_time(plan->time)),
          fmt::format("Users and roles are as of {}", format_time(plan->chain.full.time))};
    } else {
      backup::SnapshotFile file(best_db());
      TRY(stage(file, TRY(backup::make_plan(file, {}, workshop_))));
      consequences = {
          fmt::format("The data is salvaged from {} and what can be read of the WAL, up to revision {}",
                      replayed->base, revision)};
    }
    TRY(remove_file(best_db()));
    if (revision < evidence_.revision) {
      consequences.push_back(
          fmt::format("Revisions {} to {} are lost, and any later ones", revision + 1, evidence_.revision));
    } else {
      consequences.push_back(fmt::format("No revision on record is lost, but any write after {} is{}",
                                         revision, doubt_.empty() ? "" : ": " + doubt_));
    }
    if (revision < location_.manifest->backed_up_revision) {
      consequences.emplace_back(
          "The other controller's repository or the remote may have more: try `etcd-agent restore --from` "
          "first");
    }
    consequences.emplace_back("Data in etcd's v2 store, if there is any, is lost");
    consequences.emplace_back("The revision is bumped, so that every watcher lists again");
    return offer(plan ? Remedy::Way::restore : Remedy::Way::salvage, revision,
                 TRY(next_identity(config_, location_, backups_, {})), std::move(consequences));
  }

  const config::Config& config_;
  const datadir::Location& location_;
  const Staging& staging_;
  backup::Repository backups_;
  backup::Workshop workshop_;
  Evidence evidence_;
  datadir::Binary binary_;
  std::string doubt_;  // why it cannot be shown that nothing is lost
  Strings rejected_;
  bool values_differed_ = false;
};

}  // namespace

Result<Prepared> prepare_remedy(const config::Config& config, const datadir::Location& location,
                                const Staging& staging, bool may_lose, const Progress& progress) {
  return Search(config, location, staging, progress).run(may_lose);
}

}  // namespace etcd_agent::operations
