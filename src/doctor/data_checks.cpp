// The data directory: who has it open, and whether it is whole.
#include <thread>

#include "checks.hpp"
#include "etcd_agent/daemon/daemon.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/operations/verify.hpp"
#include "etcd_agent/store/bolt_reader.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/snap.hpp"

namespace etcd_agent::doctor {
namespace {

namespace fs = std::filesystem;

// A link in /proc has the owner's write bit if the file is open for writing, as even a waiting etcd has it.
bool writes_to(const Path& process, const Path& db) {
  return std::ranges::any_of(
      list_directory(process / "fd").value_or(std::vector<Path>()), [&](const Path& fd) {
        std::error_code gone;
        return read_symlink(fd, gone) == db && equivalent(fd, db, gone) &&
               (symlink_status(fd, gone).permissions() & fs::perms::owner_write) != fs::perms::none;
      });
}

Findings without_database(const Volume& volume) {
  const config::Config& config = volume.config;
  if (const auto sign = TRY(datadir::sign_of_earlier_database(config))) {
    return fault({.cause = "data-gone"},
                 "there is no database in {}, yet {}. Mount the right volume, or run `etcd-agent restore`",
                 volume.location.data_dir, *sign);
  }
  const bool role_creates = config.role.mode == config::Role::Mode::always || config.role.initial_primary;
  return fault({.cause = "no-database", .grade = role_creates ? Grade::warning : Grade::problem},
               "there is no database in {} yet. Run `etcd-agent init` for a new site",
               volume.location.data_dir);
}

// What etcd passes over, or mends by itself, when it starts.
Result<Strings> blemishes_of(const Path& data_dir) {
  Strings blemishes;
  const auto wal =
      TRY(store::scan_wal(TRY(store::list_wal(store::wal_dir(data_dir))), store::WalScope::last_segment));
  if (wal.torn) {
    blemishes.emplace_back("the WAL ends in half a record");
  }
  const auto snaps = TRY(store::list_snaps(store::snap_dir(data_dir)));
  if (!snaps.empty() && !store::read_snap(snaps.front().path)) {
    blemishes.emplace_back("the newest raft snapshot is damaged");
  } else if (snaps.empty() &&
             std::ranges::any_of(wal.snapshots, [](const auto& taken) { return taken.index > 0; })) {
    blemishes.emplace_back("the raft snapshots are missing");
  }
  if (const auto db = store::BoltReader::open(store::db_file(data_dir)); db && db->lost_a_meta_page()) {
    blemishes.emplace_back("one of the db's two meta pages is damaged");
  }
  std::error_code missing;
  if ((fs::status(data_dir, missing).permissions() & (fs::perms::group_all | fs::perms::others_all)) !=
      fs::perms::none) {
    blemishes.emplace_back("the directory is open to other users");
  }
  return blemishes;
}

struct Inspection {
  std::string problem;
  std::string extent;  // how much was checked
};

// A running etcd moves on while its files are read, so a finding counts only if it stays.
Result<Inspection> inspect_quickly(const Volume& volume) {
  using Verdict = datadir::Soundness::Verdict;
  for (int looks_left = 3;; --looks_left, std::this_thread::sleep_for(200ms)) {
    const auto soundness = datadir::check_soundness(volume.location.data_dir);
    const auto& manifest = volume.location.manifest;
    const std::string lack = soundness && manifest ? datadir::shortfall(*soundness, *manifest) : "";
    if (soundness && soundness->verdict == Verdict::sound && !soundness->lacks_db() && lack.empty()) {
      return Inspection{.extent =
                            "passes the checks of a start; its values were not compared with the backups"};
    }
    if (looks_left == 0) {
      const datadir::Soundness last = TRY(soundness);
      const std::string problem = last.problem + lack;  // only sound data has a shortfall
      return Inspection{.problem = problem.empty() ? "the db is missing or empty" : problem};
    }
  }
}

Result<Inspection> inspect_thoroughly(const Volume& volume) {
  const auto verified = TRY(operations::verify(volume.config, backup::Workshop{}.progress));
  return Inspection{.problem = join(verified.problems, "; "),
                    .extent = fmt::format("is sound at revision {}; {} of {} were compared with the backups",
                                          verified.revision, verified.comparison.compared,
                                          count_of(verified.comparison.records, "record"))};
}

// An etcd that is stuck in a long write still gives its status, but no snapshot until that write ends.
bool would_give_a_snapshot(const Volume& volume) {
  return volume.live &&
         !daemon::probe_once(volume.records, volume.config.site.state_dir).reason.starts_with(silence_words);
}

Findings judge_files(const Volume& volume) {
  const config::Config& config = volume.config;
  const Path& data_dir = volume.location.data_dir;
  const std::string remedy = config.cluster.has_several()
                                 ? "etcd-agent member replace " + as_typed(config.etcd.name)
                                 : "etcd-agent repair";
  if (!datadir::holds_data(data_dir)) {
    return fault({.cause = "data-gone", .next = remedy}, "the data in {} is gone", data_dir);
  }
  // An etcd that was started on an emptied directory looks healthy in every other way.
  if (const auto& manifest = volume.location.manifest; manifest && volume.live &&
                                                       !config.cluster.has_several() &&
                                                       volume.live->revision < manifest->backed_up_revision) {
    return fault(
        {.cause = "data-behind", .next = "etcd-agent restore --dry-run"},
        "etcd is at revision {}, but revision {} has been backed up: it began anew, or on an old copy",
        volume.live->revision, manifest->backed_up_revision);
  }
  // Only a running etcd itself can give a consistent copy of its db.
  const bool can_read_all =
      !volume.quick && (would_give_a_snapshot(volume) || (!volume.records.etcd_runs() && !volume.other_etcd));
  const auto inspection = can_read_all ? inspect_thoroughly(volume) : inspect_quickly(volume);
  if (!inspection) {
    return fault({.cause = "unverified", .next = "etcd-agent verify", .grade = Grade::warning},
                 "the data could not be checked: {}", inspection.error().message);
  }
  std::string problem = inspection->problem;
  if (const auto last = operations::last_outcome(config.site, operations::Check::verify);
      last && !can_read_all && problem.empty()) {
    problem = last->problem;
  }
  if (!problem.empty()) {
    return fault({.cause = "damaged", .next = remedy}, "the data in {} is damaged: {}", data_dir, problem);
  }
  if (const Strings blemishes =
          volume.records.alive || volume.other_etcd ? Strings() : TRY(blemishes_of(data_dir));
      !blemishes.empty()) {
    return fault({.cause = "blemish", .next = "etcd-agent start", .grade = Grade::warning},
                 "{}. A start copes with that, and loses nothing", join(blemishes, "; "));
  }
  return found(Grade::ok, "{} {}", data_dir, inspection->extent);
}

}  // namespace

std::optional<pid_t> find_other_etcd(const config::Site& site, const Path& data_dir) {
  const Path db = resolve(store::db_file(data_dir));
  for (const Path& entry : list_directory("/proc").value_or(std::vector<Path>())) {
    const auto pid = parse_integer(entry.filename().native());
    const auto process =
        pid && writes_to(entry, db) ? host::identify(static_cast<pid_t>(*pid)) : std::nullopt;
    if (!process) {
      continue;
    }
    const control::Records records = control::Runtime(site).read();
    if (!records.operation && !contains(host::with_descendants(records.launch.process), *process) &&
        host::is_alive(*process)) {
      return process->pid;
    }
  }
  return std::nullopt;
}

Findings examine_other_etcds(const Volume& volume) {
  if (!volume.other_etcd) {
    return {};
  }
  if (volume.records.serving()) {
    return fault({.cause = "second-etcd"},
                 "process {0} has the db open too. It waits in silence, and takes over when the agent's etcd "
                 "ends. Run `kill {0}`",
                 *volume.other_etcd);
  }
  // This one may well have clients.
  return fault(
      {.cause = "second-etcd", .next = fmt::format("ps -f {}", *volume.other_etcd)},
      "process {} has the db open, and the agent did not start it. If it is {}, `etcd-agent install` "
      "adopts it; otherwise end it",
      *volume.other_etcd, volume.config.site.etcd_unit);
}

Findings examine_data(const Volume& volume) {
  const auto& [data_dir, manifest] = volume.location;
  if (const auto& operation = volume.records.operation) {
    return fault({.cause = "in-transit", .next = "etcd-agent status --watch", .grade = Grade::warning},
                 "the data was not checked, since this {} is under way", operation->name);
  }
  if (manifest && manifest->intent) {
    return fault({.cause = "unfinished"},
                 "{} was interrupted. A start finishes or undoes it, as does `etcd-agent repair`",
                 manifest->intent->kind == datadir::upgrade_intent
                     ? "an upgrade"
                     : "a restore, repair or change of version");
  }
  if (!manifest && !datadir::holds_data(data_dir)) {
    return without_database(volume);
  }
  if (manifest && !manifest->created) {
    return found(Grade::ok, "the first start makes the database in {}", data_dir);
  }
  // Data that does not tell its version is for the files' check to judge.
  if (const auto version = datadir::data_version(volume.location).value_or(std::nullopt);
      version && !volume.records.etcd_runs()) {
    if (const auto binary = datadir::choose_binary(volume.config, version); !binary) {
      return fault({.cause = "binary"}, "{}", binary.error().message);
    }
  }
  return judge_files(volume);
}

}  // namespace etcd_agent::doctor
