#include "remedy.hpp"

#include <ranges>

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/snapshot_file.hpp"
#include "etcd_agent/store/paths.hpp"
#include "replayer.hpp"

namespace etcd_agent::operations {
namespace {

class Search {
 public:
  Search(const config::Config& config, const datadir::Location& location, const Staging& staging,
         Evidence evidence, datadir::Binary binary, const Progress& progress)
      : config_(config),
        location_(location),
        staging_(staging),
        backups_(config.backup.dir),
        workshop_{.scratch_dir = staging.dir(), .progress = progress},
        evidence_(std::move(evidence)),
        binary_(std::move(binary)),
        replayer_(config, location.data_dir, evidence_, binary_, backups_, workshop_) {}

  Result<Prepared> run(bool may_lose) {
    doubt_ = evidence_.doubt_about_wal();
    if (!doubt_.empty() && !may_lose) {
      return nothing(doubt_);
    }

    const auto replayed = TRY(replayer_.replay_furthest());
    if (replayed && doubt_.empty()) {
      doubt_ = TRY(replayer_.join_original_log(*replayed));
      if (doubt_.empty()) {
        // Later snapshots may have copied a wrong value. A new generation begins its backups afresh.
        const datadir::Identity identity = replayer_.values_differed()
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
    for (const Strings& more : {replayer_.rejected(), rejected_}) {
      std::ranges::copy(more, std::back_inserter(prepared.remedy.consequences));
    }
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

  Result<Staged> stage(backup::Source& source, const backup::Plan& plan) {
    TRY(replayer_.clear_member());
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
      const auto checked = staged ? replayer_.check_against_backups(store::db_file(staging_.dir()))
                                  : std::unexpected(staged.error());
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
      backup::SnapshotFile file(replayer_.best_db());
      TRY(stage(file, TRY(backup::make_plan(file, {}, workshop_))));
      consequences = {
          fmt::format("The data is salvaged from {} and what can be read of the WAL, up to revision {}",
                      replayed->base, revision)};
    }
    TRY(remove_file(replayer_.best_db()));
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
  Replayer replayer_;
  std::string doubt_;  // why it cannot be shown that nothing is lost
  Strings rejected_;
};

}  // namespace

Result<Prepared> prepare_remedy(const config::Config& config, const datadir::Location& location,
                                const Staging& staging, bool may_lose, const Progress& progress) {
  backup::Repository backups(config.backup.dir);
  Evidence evidence = TRY(gather_evidence(config, location, backups));
  if (evidence.db && evidence.db->members > 1) {
    return Prepared{
        .remedy = {
            .known_revision = evidence.revision,
            .consequences = {"This is one member of several. Remove it from the cluster and add it again"}}};
  }
  const auto version = location.manifest->etcd_version
                           ? location.manifest->etcd_version
                           : evidence.db.value_or(store::DatabaseSummary{}).cluster_version;
  datadir::Binary binary = TRY(datadir::choose_binary(config, version));
  return Search(config, location, staging, std::move(evidence), std::move(binary), progress).run(may_lose);
}

}  // namespace etcd_agent::operations
