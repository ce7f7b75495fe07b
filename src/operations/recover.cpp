#include "etcd_agent/operations/recover.hpp"

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/operations/upgrade.hpp"
#include "etcd_agent/operations/verify.hpp"
#include "etcd_agent/store/paths.hpp"
#include "remedy.hpp"

namespace etcd_agent::operations {
namespace {

Result<> take_remedy(const config::Config& config, const Path& data_dir, Staging staging,
                     Prepared& prepared) {
  Remedy& remedy = prepared.remedy;
  remedy.kept = TRY(swap_in(config, data_dir, std::move(staging), prepared.successor));
  forget_verification(config.site);
  const std::string text = fmt::format(
      "repaired the data, because {}. {}{}", remedy.problems.front(), join(remedy.consequences, ". "),
      remedy.kept.empty() ? "" : fmt::format(". The damaged files are in {}", remedy.kept));
  control::record_event(config.site, "repair", text);
  return {};
}

// Empty if another operation got in first, and is now itself waiting for the launch that runs this.
Result<std::optional<control::Operation>> wait_for_turn(const config::Config& config) {
  for (;;) {
    auto operation = control::Operation::begin(config, "repair", 100ms);
    if (operation || operation.error().number != EWOULDBLOCK) {
      return TRY(std::move(operation));
    }
    if (const auto other = control::Runtime(config.site).read().operation; other && other->released_etcd) {
      return std::nullopt;
    }
  }
}

// Every start of etcd adds to the WAL.
std::filesystem::file_time_type last_change_of_files(const Path& data_dir) {
  const auto segments = store::list_wal(store::wal_dir(data_dir));
  std::error_code missing;
  return last_write_time(segments && !segments->empty() ? segments->back().path : store::db_file(data_dir),
                         missing);
}

// Empty if etcd may start.
Result<std::string> obstacle_to_start(const datadir::Location& location) {
  const auto soundness = TRY(datadir::check_soundness(location.data_dir, datadir::Depth::thorough));
  switch (soundness.verdict) {
    case datadir::Soundness::Verdict::damaged:
      return soundness.problem;
    case datadir::Soundness::Verdict::absent:
      return location.manifest->created ? "the database is gone" : "";
    case datadir::Soundness::Verdict::sound:
      break;
  }
  return datadir::shortfall(soundness, *location.manifest);
}

}  // namespace

std::string_view name_of(Remedy::Way way) {
  constexpr std::array<std::string_view, 4> names = {"none", "replay", "salvage", "restore"};
  return names.at(static_cast<std::size_t>(way));
}

Result<bool> settle_intent(const config::Config& config, control::Operation& operation) {
  const datadir::Location location = TRY(datadir::locate(config));
  if (!location.manifest || !location.manifest->intent) {
    return false;
  }
  const datadir::Intent& intent = *location.manifest->intent;
  if (intent.kind == datadir::upgrade_intent) {
    TRY(recover_upgrade(config, operation));
    return true;
  }
  if (intent.kind != swap_intent) {
    return fail(
        "the manifest names an unfinished \"{}\", which this release does not know. Use the one that began "
        "it",
        one_line(intent.kind));
  }
  TRY(operation.take_etcd_down());
  TRY(finish_swap(config, location.data_dir, intent));
  forget_verification(config.site);
  control::record_event(config.site, "recover", "finished a restore or repair that had been interrupted");
  return true;
}

Result<Remedy> repair(const config::Config& config, const RepairRequest& request,
                      const std::function<Result<>(const Remedy&)>& agree) {
  // Long enough for a start's own attempt to end.
  auto operation = TRY(control::Operation::begin(config, "repair", 30s));
  TRY(datadir::check_volume(config.data));
  if (!request.dry_run && TRY(settle_intent(config, operation))) {
    // If it stays down, the verification says why.
    std::ignore = operation.bring_etcd_back();
  }
  const Verification found = TRY(verify(config, request.progress));
  if (found.problems.empty()) {
    record_outcome(config.site, Check::verify, "");
    return Remedy{.revision = found.revision, .known_revision = found.revision};
  }
  if (config.cluster.has_several()) {
    return fail(
        "{}. A member is mended from its cluster: run `etcd-agent member replace {}` or, if the others are "
        "lost, `etcd-agent restore`",
        join(found.problems, "; "), config.etcd.name);
  }
  // Where nothing runs, nothing is disturbed until the operator has agreed.
  const control::Records before = operation.runtime().read();
  if (!request.dry_run && before.alive) {
    if (before.serving()) {
      TRY(agree({.problems = found.problems,
                 .consequences = {"etcd is stopped while a way to repair it is found"}}));
    }
    TRY(operation.take_etcd_down());
  }
  const auto last_change = last_change_of_files(found.data_dir);
  const datadir::Location location = TRY(request.dry_run ? datadir::locate(config) : datadir::adopt(config));
  if (!location.manifest || !location.manifest->created) {
    return fail("{}, and the volume has no record of a database there. Use `etcd-agent restore`",
                found.problems.front());
  }

  Staging staging = TRY(Staging::create(config, location.data_dir));
  Prepared prepared = TRY(prepare_remedy(config, location, staging, true, request.progress));
  Remedy& remedy = prepared.remedy;
  remedy.problems = found.problems;
  if (remedy.way == Remedy::Way::none) {
    return fail("{}. {}", join(remedy.problems, "; "), join(remedy.consequences, ". "));
  }
  if (!request.dry_run) {
    TRY(agree(remedy));
    TRY(operation.take_etcd_down());
    if (last_change_of_files(found.data_dir) != last_change) {
      return fail("etcd has run since the data was examined, so nothing was changed. Run the repair again");
    }
    TRY(take_remedy(config, location.data_dir, std::move(staging), prepared));
    TRY(during("the data is repaired, but etcd has not come back", operation.bring_etcd_back()));
  }
  return remedy;
}

Result<> recover(const config::Config& config) {
  auto turn = TRY(wait_for_turn(config));
  if (!turn) {
    return {};
  }
  control::Operation& operation = *turn;
  TRY(datadir::check_volume(config.data));
  if (operation.runtime().read().etcd_runs()) {
    return fail("etcd is running. Use `etcd-agent repair`");
  }
  TRY(settle_intent(config, operation));
  const datadir::Location location = TRY(datadir::adopt(config));
  const std::string problem = location.manifest ? TRY(obstacle_to_start(location)) : "";
  // A member heals from its cluster, never from what this host has.
  if (problem.empty() || config.cluster.has_several()) {
    return {};
  }

  TRY(operation.take_etcd_down());
  const std::string refusal = fmt::format("the data in {} is damaged: {}", location.data_dir, problem);
  Staging staging = TRY(Staging::create(config, location.data_dir));
  Prepared prepared = TRY(during(
      refusal + ". It cannot be repaired",
      prepare_remedy(config, location, staging, config.repair.allow_loss, backup::Workshop{}.progress)));
  if (prepared.remedy.way == Remedy::Way::none) {
    const std::string& why = prepared.remedy.consequences.front();
    if (config.repair.allow_loss) {
      return fail("{}. {}", refusal, why);
    }
    return fail("{}. A repair could lose writes{}. Run `etcd-agent repair`, which says what is at stake",
                refusal, problem.starts_with(why) ? "" : " (" + why + ")");
  }
  prepared.remedy.problems = {problem};
  TRY(take_remedy(config, location.data_dir, std::move(staging), prepared));
  log::warning("{}. {}", refusal, join(prepared.remedy.consequences, ". "));
  return {};
}

}  // namespace etcd_agent::operations
