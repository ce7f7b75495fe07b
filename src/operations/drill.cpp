#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/operations/verify.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "private_etcd.hpp"

namespace etcd_agent::operations {
namespace {

// A running etcd has one WAL segment open and the next one ready.
constexpr std::uint64_t room_for_running = 128 * MiB;

Result<Drill> drill_in(const Path& dir, const config::Config& config, backup::Repository& repository,
                       const Progress& progress) {
  const backup::Workshop workshop{.scratch_dir = config.backup.dir, .progress = progress};
  const backup::Plan plan = TRY(backup::plan_newest_chain(repository, workshop));
  TRY(backup::require_space(config.backup.dir,
                            plan.db_bytes() + std::max(plan.scratch_bytes(), room_for_running),
                            config.backup.min_free, "drill"));
  TRY(store::make_member_dirs(dir));
  const std::int64_t resume_at = plan.revision + revision_bump;
  const backup::Merged merged =
      TRY(backup::merge(repository, plan, store::db_file(dir), resume_at, workshop));

  auto binary = datadir::choose_binary(config, merged.cluster_version);
  if (!binary) {
    binary = TRY(datadir::choose_binary(config, std::nullopt));
  }
  TRY(store::start_new_cluster(dir, new_member(config), binary->version));
  progress("Starting etcd on it", 0, 0);
  TRY(prove_etcd_starts(*binary, dir));
  const auto db = TRY(store::BoltReader::open(store::db_file(dir)));
  TRY(store::check_database(db));
  if (const std::int64_t revision = TRY(store::summarize(db)).revision; revision < resume_at) {
    return fail("etcd came up at revision {} instead of {}", revision, resume_at);
  }
  TRY(repository.record_proof({.full = merged.full.name, .revision = plan.revision, .time = wall_now()}));
  return Drill{.full = merged.full, .revision = plan.revision, .notes = merged.notes};
}

}  // namespace

Result<Drill> drill(const config::Config& config, const Progress& progress) {
  backup::Repository repository(config.backup.dir);
  if (TRY(repository.chains()).empty()) {
    return fail("there are no backups in {}. Take one with `etcd-agent backup now`", config.backup.dir);
  }
  const auto lock = lock_file(config.backup.dir / ".drill.lock", now() + 10min);
  if (!lock) {
    return lock.error().number == EWOULDBLOCK ? fail("another drill is under way")
                                              : std::unexpected(lock.error());
  }
  const Path dir = config.backup.dir / ".drill";
  TRY(remove_tree(dir));
  auto outcome = drill_in(dir, config, repository, progress);
  log::if_failed(remove_tree(dir));
  return outcome;
}

}  // namespace etcd_agent::operations
