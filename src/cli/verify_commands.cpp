// verify, backup drill and repair; and the recovery that a launch runs.
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/operations/recover.hpp"
#include "etcd_agent/operations/verify.hpp"
#include "meter.hpp"

namespace etcd_agent::cli {
namespace {

Result<> run_verify(const Invocation& invocation) {
  const auto config = TRY(invocation.config());
  Meter meter;
  const auto found = TRY(operations::verify(config, meter.progress()));
  Meter::clear();
  const backup::Comparison& values = found.comparison;
  operations::record_outcome(config.site, operations::Check::verify, join(found.problems, "; "));
  for (const std::string& backup : values.unreadable) {
    log::warning("a backup could not be compared: {}", backup);
  }
  invocation.print(
      {{"ok", found.problems.empty()},
       {"data_dir", found.data_dir.native()},
       {"live", found.live},
       {"revision", found.revision},
       {"wal_segments", found.wal_segments},
       {"records", values.records},
       {"records_compared", values.compared},
       {"unreadable_backups", values.unreadable},
       {"problems", found.problems}},
      !found.problems.empty()
          ? fmt::format("{} is damaged.", found.data_dir)
          : fmt::format("{} is sound at revision {}. Checked the db's structure, {}, and {} of {} against "
                        "the backups.",
                        found.data_dir, found.revision,
                        count_of(static_cast<std::int64_t>(found.wal_segments), "WAL segment"),
                        values.compared, count_of(values.records, "record")));
  if (found.problems.empty()) {
    return {};
  }
  return fail("{}\nRun `etcd-agent repair`", join(found.problems, "\n"));
}

Result<> run_drill(const Invocation& invocation) {
  const auto config = TRY(invocation.config());
  Meter meter;
  const auto drill = operations::drill(config, meter.progress());
  Meter::clear();
  operations::record_outcome(config.site, operations::Check::drill, drill ? "" : drill.error().message);
  Strings text = TRY(drill).notes;
  text.push_back(
      fmt::format("Revision {} was restored on the side, and etcd started on it", drill->revision));
  invocation.print({{"revision", drill->revision}, {"full", drill->full.name}, {"notes", drill->notes}},
                   sentences(text));
  return {};
}

std::string remedy_text(const operations::Remedy& remedy) {
  return fmt::format("The data needs repair: {}.\n{}", join(remedy.problems, "; "),
                     sentences(remedy.consequences));
}

Result<> run_repair(const Invocation& invocation) {
  const auto config = TRY(invocation.config());
  Meter meter;
  const auto remedy =
      TRY(operations::repair(config, {.dry_run = invocation.dry_run, .progress = meter.progress()},
                             [&](const operations::Remedy& offered) {
                               Meter::clear();
                               return invocation.confirm(remedy_text(offered));
                             }));
  Meter::clear();
  std::string text = "The data is sound; there is nothing to repair.";
  if (remedy.way != operations::Remedy::Way::none) {
    text =
        invocation.dry_run ? remedy_text(remedy) : fmt::format("Repaired, at revision {}.", remedy.revision);
  }
  if (!remedy.kept.empty()) {
    text += fmt::format("\nThe damaged files are in {}.", remedy.kept);
  }
  invocation.print({{"dry_run", invocation.dry_run},
                    {"way", operations::name_of(remedy.way)},
                    {"problems", remedy.problems},
                    {"revision", remedy.revision},
                    {"known_revision", remedy.known_revision},
                    {"consequences", remedy.consequences},
                    {"kept", path_or_null(remedy.kept)}},
                   text);
  return {};
}

}  // namespace

void add_verify_commands(Commands& commands) {
  commands.add("backup drill", "Restore the newest backup on the side, and start etcd on it",
               {.reports = true, .example = "etcd-agent backup drill"}, run_drill);
  commands.add("verify", "Check the db, the WAL, and the values against the backups",
               {.reports = true, .example = "etcd-agent verify"}, run_verify);
  commands.add("repair", "Mend damaged data in the way that loses least",
               {.reports = true, .changes = true, .risky = true, .example = "etcd-agent repair --dry-run"},
               run_repair);
  commands.add(
      "recover", "Finish an interrupted operation, or repair without loss, before a start", {.hidden = true},
      [](const Invocation& invocation) -> Result<> { return operations::recover(TRY(invocation.config())); });
}

}  // namespace etcd_agent::cli
