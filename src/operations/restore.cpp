#include "etcd_agent/operations/restore.hpp"

#include <random>

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/snapshot_file.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/offsite/source.hpp"
#include "etcd_agent/operations/recover.hpp"
#include "etcd_agent/operations/verify.hpp"
#include "etcd_agent/policy/membership.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {
namespace {

constexpr std::uint64_t room_for_wal = 64 * MiB;

// On a new volume, not even the data directory's parent is there.
Path nearest_directory(const Path& path) {
  return is_present(path) || !path.has_relative_path() ? path : nearest_directory(path.parent_path());
}

// What is in the data directory now, as far as it can be read.
store::DatabaseSummary present_state(const control::Runtime& runtime, const Path& data_dir) {
  store::DatabaseSummary present{.revision = 0};
  if (const auto db = store::BoltReader::open(store::db_file(data_dir))) {
    present = store::summarize(*db).value_or(present);
  }
  if (const auto records = runtime.read(); records.serving() && records.launch.started) {
    present.revision = client::Etcd(records.launch.started->endpoint).ping(2s).value_or(present.revision);
  }
  return present;
}

// How far each timeline got, whether or not it can be restored. This host's own backups count too: after the
// loss of the volume, only they may know.
Result<std::vector<std::pair<backup::Identity, std::int64_t>>> known_histories(const config::Config& config,
                                                                               backup::Source& source) {
  std::vector<std::pair<backup::Identity, std::int64_t>> known;
  const auto add = [&](backup::Source& backups) -> Result<> {
    for (const backup::Headless& timeline : TRY(backups.headless())) {
      known.emplace_back(timeline.identity, timeline.last_revision);
    }
    for (const backup::Chain& chain : TRY(backups.chains())) {
      known.emplace_back(chain.identity, chain.furthest_revision());
    }
    return {};
  };
  TRY(add(source));
  backup::Repository own(config.backup.dir);
  if (source.describe() != own.describe()) {
    std::ignore = add(own);  // a broken backup disk must not prevent a restore from elsewhere
  }
  return known;
}

// Each controller's repository covers only the times when it was active.
Result<> check_is_latest(const config::Config& config, const datadir::Manifest& manifest,
                         const backup::Plan& plan) {
  const bool same_history =
      plan.chain.identity == backup::Identity{manifest.identity.uuid, manifest.identity.generation};
  if (manifest.backed_up_revision == 0 || (same_history && plan.revision >= manifest.backed_up_revision)) {
    return {};
  }
  return fail(
      "the data has been backed up to revision {0}, but {1} has {2}. The rest is in the other controller's "
      "repository, or off site: name that with --from. To go back to {3} all the same, give --revision {3}",
      manifest.backed_up_revision, config.backup.dir,
      same_history ? fmt::format("it only up to {}", plan.revision) : "only an earlier history of it",
      plan.revision);
}

// A restore by time goes where it is told, but these backups may end long before that time.
std::optional<std::string> warning_of_later_backups(const datadir::Manifest& manifest,
                                                    const backup::Plan& plan, const std::string& source) {
  if (plan.chain.identity != backup::Identity{manifest.identity.uuid, manifest.identity.generation} ||
      plan.revision < plan.chain.last_revision() || plan.revision >= manifest.backed_up_revision) {
    return std::nullopt;
  }
  return fmt::format(
      "This chain in {} ends here, but the data has been backed up to revision {}. The other controller's "
      "repository or the remote may come closer to that time: name it with --from",
      source, manifest.backed_up_revision);
}

Strings consequences_of(const RestoreReport& report, const backup::Plan& plan,
                        const store::DatabaseSummary& present) {
  const bool from_history = plan.revision < plan.chain.full.revision;
  Strings sentences = {fmt::format("{} goes to revision {}{}, from {}", report.data_dir, report.revision,
                                   from_history ? "" : " of " + format_time(report.time), report.source)};
  if (!datadir::holds_data(report.data_dir)) {
    sentences.emplace_back("There is no data there now");
  } else {
    sentences.push_back(
        present.revision > report.revision
            ? fmt::format("Every change after that is lost; the data is now at revision {}", present.revision)
            : "Any change that is not in that backup is lost");
    sentences.emplace_back("The present data is kept beside it");
  }
  sentences.push_back(
      fmt::format("Users and roles are as of the full snapshot of {}", format_time(report.full.time)));
  if (present.members > 1) {
    sentences.push_back(
        fmt::format("This member leaves its cluster of {}, and is alone in a new one", present.members));
  }
  sentences.push_back(
      report.resumes_at > report.revision
          ? fmt::format("etcd resumes at revision {}, so that every watcher lists again", report.resumes_at)
          : "The revision is not bumped, so restart Kubernetes' components or they will keep stale caches");
  sentences.insert(sentences.end(), plan.notes.begin(), plan.notes.end());
  return sentences;
}

Result<Version> version_to_restore_for(const config::Config& config, std::optional<Version> wanted,
                                       std::optional<Version> of_backup, Strings& notes) {
  if (!wanted) {
    const auto matching = datadir::choose_binary(config, of_backup);
    wanted = matching ? matching->version : TRY(datadir::choose_binary(config, std::nullopt)).version;
  }
  if (of_backup && of_backup->series() != wanted->series()) {
    // Up to 3.5 the formats differ only in keys that start_new_cluster takes out.
    if (of_backup->series() > std::max(wanted->series(), Version{3, 5})) {
      return fail("the backup is etcd {}'s, which {} cannot read. Upgrade etcd first",
                  of_backup->series_text(), wanted->series_text());
    }
    notes.push_back(fmt::format("The backup was made by etcd {}, and is now {}'s", of_backup->series_text(),
                                wanted->series_text()));
  }
  return *wanted;
}

}  // namespace

Result<std::unique_ptr<backup::Source>> open_backups(const config::Config& config, const std::string& from) {
  std::error_code ignored;
  if (from.empty()) {
    return std::make_unique<backup::Repository>(config.backup.dir);
  }
  if (std::filesystem::is_regular_file(from, ignored)) {
    return std::make_unique<backup::SnapshotFile>(from);
  }
  return offsite::open_source(config, from);
}

store::Member new_member(const config::Config& config) {
  std::random_device random;
  std::uniform_int_distribution<std::uint64_t> id(1);
  const auto earlier = control::Runtime(config.site).read().launch.started;
  // A lone host's restore must not outrank a cluster that it is added to later.
  const std::uint64_t cluster =
      config.cluster.has_several()
          ? policy::successor_cluster_id(wall_now(), earlier ? earlier->cluster_id : 0)
          : id(random);
  store::Member member{.ids = {.member = id(random), .cluster = cluster}, .name = config.etcd.name};
  const config::Etcd& etcd = config.etcd;
  for (const Url& url : etcd.advertise_peer_urls.empty() ? etcd.peer_urls : etcd.advertise_peer_urls) {
    member.peer_urls.push_back(url.text());
  }
  return member;
}

Result<datadir::Identity> next_identity(const config::Config& config, const datadir::Location& location,
                                        backup::Source& source, const backup::Identity& restored) {
  // A new host remembers nothing either, so damage to that must not stand in a restore's way.
  const auto remembered =
      datadir::read_memory(config.site.state_dir).value_or(datadir::HostMemory{}).database;
  datadir::Identity identity{.uuid = restored.database, .generation = 0};
  if (location.manifest || remembered) {
    identity = location.manifest ? location.manifest->identity : *remembered;
  } else if (identity.uuid.empty()) {
    return datadir::new_identity();
  }
  // No generation may be used twice, or two histories would be mixed in a repository.
  if (remembered && remembered->uuid == identity.uuid) {
    identity.generation = std::max(identity.generation, remembered->generation);
  }
  for (const auto& [known, revision] : TRY(known_histories(config, source))) {
    if (known.database == identity.uuid) {
      identity.generation = std::max(identity.generation, static_cast<int>(known.generation));
    }
  }
  ++identity.generation;
  return identity;
}

Result<Staged> stage_restore(const config::Config& config, const Staging& staging, backup::Source& source,
                             const backup::Plan& plan, std::optional<Version> etcd_version,
                             std::optional<std::int64_t> resume_at, const Progress& progress) {
  TRY(backup::require_space(staging.dir(), plan.db_bytes() + plan.scratch_bytes() + room_for_wal, 0,
                            "restore"));
  Staged staged{.merged = TRY(backup::merge(source, plan, store::db_file(staging.dir()), resume_at,
                                            {.scratch_dir = staging.dir(), .progress = progress}))};
  staged.etcd_version =
      TRY(version_to_restore_for(config, etcd_version, staged.merged.cluster_version, staged.merged.notes));
  TRY(store::start_new_cluster(staging.dir(), new_member(config), staged.etcd_version));
  return staged;
}

Result<RestoreReport> restore(const config::Config& config, const RestoreRequest& request,
                              const std::function<Result<>(const RestoreReport&)>& agree) {
  auto operation = TRY(control::Operation::begin(config, "restore"));
  TRY(datadir::check_volume(config.data));
  if (!request.dry_run) {
    TRY(settle_intent(config, operation));
  }
  datadir::Location location = TRY(datadir::locate(config));
  const Path volume = nearest_directory(location.data_dir);

  const auto source = TRY(open_backups(config, request.from));
  const backup::Plan plan =
      TRY(backup::make_plan(*source, request.point, {.scratch_dir = volume, .progress = request.progress}));
  if (location.manifest && request.point.is_latest() && request.from.empty()) {
    TRY(check_is_latest(config, *location.manifest, plan));
  }
  TRY(backup::require_space(volume, plan.db_bytes() + plan.scratch_bytes() + room_for_wal, 0, "restore"));

  const store::DatabaseSummary present = present_state(operation.runtime(), location.data_dir);
  std::int64_t highest = std::max(
      {plan.revision, present.revision, location.manifest ? location.manifest->backed_up_revision : 0});
  for (const auto& [known, revision] : TRY(known_histories(config, *source))) {
    highest = std::max(highest, revision);
  }
  RestoreReport report{.data_dir = location.data_dir,
                       .source = source->describe(),
                       .full = plan.chain.full,
                       .revision = plan.revision,
                       .time = plan.time,
                       .resumes_at = request.bump ? highest + revision_bump : plan.revision,
                       .replaced_revision = present.revision};
  report.consequences = consequences_of(report, plan, present);
  if (location.manifest && request.point.time) {
    if (auto warning = warning_of_later_backups(*location.manifest, plan, report.source)) {
      report.consequences.push_back(std::move(*warning));
    }
  }
  if (location.manifest && plan.chain.identity.database == location.manifest->identity.uuid &&
      plan.chain.identity.generation < location.manifest->identity.generation) {
    report.consequences.emplace_back("These backups are from before the last restore, repair or rollback");
  }
  if (dynamic_cast<backup::SnapshotFile*>(source.get()) != nullptr &&
      !backup::SnapshotFile::has_checksum(report.full)) {
    report.consequences.emplace_back(
        "The file is a bare db without a checksum, so a changed value would go unnoticed");
  }
  if (request.dry_run) {
    return report;
  }
  TRY(agree(report));

  location = TRY(datadir::adopt(config));
  Staging staging = TRY(Staging::create(config, location.data_dir));
  const auto in_use = location.manifest && location.manifest->etcd_version ? location.manifest->etcd_version
                                                                           : present.cluster_version;
  const Staged staged =
      TRY(stage_restore(config, staging, *source, plan, in_use, report.resumes_at, request.progress));
  report.full = staged.merged.full;
  report.notes = staged.merged.notes;

  TRY(operation.take_etcd_down());
  // A start may have made a first database meanwhile.
  location = TRY(datadir::adopt(config));
  const datadir::Identity identity = TRY(next_identity(config, location, *source, plan.chain.identity));
  report.kept = TRY(swap_in(config, location.data_dir, std::move(staging), {identity, staged.etcd_version}));
  forget_verification(config.site);
  control::record_event(config.site, "restore",
                        fmt::format("restored revision {} from {}", report.revision, report.source));
  TRY(during("the data is restored, but etcd has not come back", operation.bring_etcd_back()));
  return report;
}

}  // namespace etcd_agent::operations
