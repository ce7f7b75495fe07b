#include "etcd_agent/operations/verify.hpp"

#include <future>
#include <thread>

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {

JSON_FIELDS(Outcome, time, problem)

namespace {

constexpr int outcome_format = 1;
constexpr int looks_at_live_files = 4;

Path outcome_file(const config::Site& site, Check check) {
  return site.state_dir / (check == Check::verify ? "last-verify.json" : "last-drill.json");
}

// What is wrong with the WAL, the raft snapshots, or the way they fit the db; empty if nothing is.
Result<std::string> problem_of_files(const datadir::Location& location, bool live) {
  const auto soundness = TRY(datadir::check_soundness(location.data_dir));
  if (soundness.verdict == datadir::Soundness::Verdict::absent) {
    const bool planned = location.manifest && !location.manifest->created;  // by `init`, for the next start
    return planned ? "" : fmt::format("{} holds no database", location.data_dir);
  }
  if (soundness.verdict == datadir::Soundness::Verdict::damaged) {
    return soundness.problem;
  }
  if (soundness.lacks_db()) {
    return "the db is missing or empty";
  }
  if (!live && location.manifest) {
    if (auto lack = datadir::shortfall(soundness, *location.manifest); !lack.empty()) {
      return lack;
    }
  }
  const auto segments = TRY(store::list_wal(store::wal_dir(location.data_dir)));
  return TRY(store::scan_wal(segments, store::WalScope::everything)).damage;
}

// A running etcd moves on while its files are read, so a finding counts only if it stays.
Result<std::string> lasting_problem_of_files(const datadir::Location& location, bool live) {
  for (int look = 1;; ++look) {
    auto problem = problem_of_files(location, live);
    if (!live || (problem && problem->empty()) || look == looks_at_live_files) {
      return problem;
    }
    std::this_thread::sleep_for(200ms);
  }
}

// etcd copies its pages as they are on disk, so the snapshot has whatever damage the file has.
Result<store::BoltReader> snapshot_of(const control::Started& started, const backup::Workshop& workshop,
                                      std::uint64_t size) {
  const auto scratch = TRY(backup::ScratchFile::create(workshop.scratch_dir));
  auto file = TRY(store::FileWriter::create(scratch.path(), store::Durability::scratch));
  const auto taken = client::Etcd(started.endpoint)
                         .snapshot(
                             [&](std::string_view bytes) {
                               workshop.progress("Copying the db", file.size(), size);
                               return file.write(bytes);
                             },
                             60s);
  if (!taken) {
    return fail("cannot get a snapshot from etcd: {}. Stop etcd to verify its files", taken.error().message);
  }
  TRY(file.finish());
  return store::BoltReader::open(scratch.path());
}

Result<> check_values(const config::Config& config, const datadir::Location& location,
                      const control::Started* running, const Progress& progress, Verification& found) {
  std::error_code missing;
  const std::uint64_t size = std::filesystem::file_size(store::db_file(location.data_dir), missing);
  if (running == nullptr && (missing || size == 0)) {
    return {};  // whether that matters is the other check's question
  }
  const backup::Workshop workshop{
      .scratch_dir = is_present(config.backup.dir) ? config.backup.dir : config.site.state_dir,
      .progress = progress};
  const auto make_room_for = [&](std::uint64_t bytes) {
    return backup::require_space(workshop.scratch_dir, bytes, config.backup.min_free, "verification");
  };
  if (running != nullptr && !missing) {
    TRY(make_room_for(size));
  }
  const auto db = TRY(running != nullptr ? snapshot_of(*running, workshop, size)
                                         : store::BoltReader::open(store::db_file(location.data_dir)));
  found.revision = TRY(store::summarize(db)).revision;

  backup::Repository repository(config.backup.dir);
  std::vector<backup::Chain> history;
  if (const auto& manifest = location.manifest) {
    history =
        TRY(backup::chains_of_history(repository, {manifest->identity.uuid, manifest->identity.generation},
                                      &db, TRY(store::list_wal(store::wal_dir(location.data_dir)))));
  }
  for (const backup::Chain& chain : history) {
    TRY(make_room_for(chain.full.raw_bytes));
  }
  found.comparison = TRY(backup::compare(db, repository, history, workshop));
  found.problems.insert(found.problems.end(), found.comparison.examples.begin(),
                        found.comparison.examples.end());
  if (const std::int64_t more = found.comparison.differences - std::ssize(found.comparison.examples);
      more > 0) {
    found.problems.push_back(fmt::format("and so on for {}", count_of(more, "more record")));
  }
  return {};
}

Result<Verification> verify_location(const config::Config& config, const datadir::Location& location,
                                     const control::Records& records, const Progress& progress) {
  Verification found{.data_dir = location.data_dir, .live = records.serving() && records.launch.started};
  auto files = std::async(lasting_problem_of_files, location, found.live);
  const auto checked =
      check_values(config, location, found.live ? &*records.launch.started : nullptr, progress, found);
  if (std::string problem = TRY(files.get()); !problem.empty()) {
    found.problems.insert(found.problems.begin(), std::move(problem));
  }
  found.wal_segments = TRY(store::list_wal(store::wal_dir(location.data_dir))).size();
  if (!checked && !store::is_damage(checked.error())) {
    if (found.problems.empty()) {
      return std::unexpected(checked.error());
    }
  } else if (!checked && !contains(found.problems, "the db is damaged: " + checked.error().message)) {
    found.problems.push_back("the db is damaged: " + checked.error().message);
  }
  return found;
}

}  // namespace

// It takes no Operation, so that a scheduled run never holds up a restore or a repair.
Result<Verification> verify(const config::Config& config, const Progress& progress) {
  const control::Runtime runtime(config.site);
  TRY(runtime.create());
  TRY(runtime.note_volume_user(host::this_process()));
  TRY(datadir::check_volume(config.data));
  const control::Records before = TRY(runtime.wait_until(
      now() + 30s, [](const auto& records) { return !records.etcd_runs() || records.serving(); }));
  const datadir::Location location = TRY(datadir::locate(config));
  if (before.etcd_runs() && !before.serving()) {
    return fail("etcd is still starting. Try again when it serves, or stop it first");
  }
  if (location.manifest && location.manifest->intent) {
    return fail("the data is in the middle of an operation ({}). `etcd-agent repair` or a start finishes it",
                location.manifest->intent->kind);
  }

  auto found = verify_location(config, location, before, progress);
  const control::Records after = runtime.read();
  const bool moved_on = after.serving() != before.serving() || after.launch.process != before.launch.process;
  if (moved_on && !(found && found->problems.empty())) {
    return fail("etcd was started or stopped during the verification. Try again");
  }
  return found;
}

std::optional<Outcome> last_outcome(const config::Site& site, Check check) {
  return load_document<Outcome>(outcome_file(site, check), outcome_format).value_or(std::nullopt);
}

void record_outcome(const config::Site& site, Check check, const std::string& problem) {
  if (!problem.empty()) {
    control::record_event(site, check == Check::verify ? "verify" : "drill", problem);
  }
  log::if_failed(make_directories(site.state_dir));
  log::if_failed(save_document(outcome_file(site, check), outcome_format, Outcome{wall_now(), problem}));
}

void forget_verification(const config::Site& site) {
  log::if_failed(remove_file(outcome_file(site, Check::verify)));
}

}  // namespace etcd_agent::operations
