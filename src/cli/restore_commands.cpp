// restore, verify and repair; backup export and backup drill; and the recovery that a launch runs.
#include <unistd.h>

#include "command.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/operations/recover.hpp"
#include "etcd_agent/operations/verify.hpp"

namespace etcd_agent::cli {
namespace {

// A percentage at a terminal; elsewhere one line for each step, unless the output is for a program.
class Meter {
 public:
  explicit Meter(const Invocation& invocation)
      : quiet_(invocation.json), terminal_(::isatty(STDERR_FILENO) != 0) {}
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { clear(); }

  static void clear() { Invocation::progress(""); }

  operations::Progress progress() {
    return [this](std::string_view step, std::uint64_t done, std::uint64_t total) {
      const std::uint64_t percent = total == 0 ? 0 : std::min(done, total) * 100 / total;
      const bool new_step = step != step_;
      if (terminal_ && (new_step || percent != percent_)) {
        Invocation::progress(total == 0 ? std::string(step) : fmt::format("{}: {}%", step, percent));
      } else if (new_step && !quiet_) {
        log::info("{}", step);
      }
      if (new_step) {
        step_ = step;
      }
      percent_ = percent;
    };
  }

 private:
  bool quiet_;
  bool terminal_;
  std::string step_;
  std::uint64_t percent_ = 0;
};

struct PointOptions {
  std::optional<std::int64_t> revision;
  std::optional<std::string> time;
  std::optional<std::string> from;
  bool no_bump = false;
  std::string file;

  void add_to(CLI::App& command) {
    auto* by_revision =
        command.add_option("--revision", revision, "The state at this revision")->type_name("N");
    command.add_option("--time", time, R"(The state at this time: RFC 3339, local time, or "10m ago")")
        ->type_name("TIME")
        ->excludes(by_revision);
    command.add_option("--from", from, "A snapshot file, a repository (ours or Gardener's) or a remote")
        ->type_name("PATH");
  }

  // An unset variable in a script must not turn into "the latest".
  [[nodiscard]] Result<backup::Point> point(const CLI::App& command) const {
    for (const auto& [name, given] :
         {std::pair{"--revision", revision.has_value()}, std::pair{"--time", time && !time->empty()},
          std::pair{"--from", from && !from->empty()}}) {
      if (command.count(name) > 0 && !given) {
        return fail("{} is empty", name);
      }
    }
    if (revision && *revision < 1) {
      return fail("--revision must be 1 or more");
    }
    backup::Point point{.revision = revision};
    if (time) {
      const WallTime moment = TRY(parse_time(*time, wall_now()));
      if (moment > wall_now() + 1min) {
        return fail("{} is in the future. Leave out --time for the latest state", format_time(moment));
      }
      point.time = std::max(moment, WallTime());
    }
    return point;
  }
};

std::string sentences(const Strings& parts) { return parts.empty() ? "" : join(parts, ".\n") + "."; }

Json path_or_null(const Path& path) { return path.empty() ? Json() : Json(path.native()); }

Result<> run_restore(const Invocation& invocation, const PointOptions& options, const CLI::App& command) {
  const auto config = TRY(invocation.config());
  Meter meter(invocation);
  const operations::RestoreRequest request{.point = TRY(options.point(command)),
                                           .from = options.from.value_or(""),
                                           .bump = !options.no_bump,
                                           .dry_run = invocation.dry_run,
                                           .progress = meter.progress()};
  const auto report = TRY(operations::restore(config, request, [&](const operations::RestoreReport& planned) {
    Meter::clear();
    return invocation.confirm(sentences(planned.consequences));
  }));
  Meter::clear();
  Strings text = invocation.dry_run ? report.consequences : report.notes;
  if (!invocation.dry_run) {
    text.push_back(
        fmt::format("Restored revision {}; etcd resumes at {}", report.revision, report.resumes_at));
  }
  if (!report.kept.empty()) {
    text.push_back(fmt::format("The old data is in {}", report.kept));
  }
  invocation.print({{"dry_run", invocation.dry_run},
                    {"data_dir", report.data_dir.native()},
                    {"source", report.source},
                    {"full", report.full.name},
                    {"revision", report.revision},
                    {"time", format_time(report.time)},
                    {"resumes_at", report.resumes_at},
                    {"replaced_revision", report.replaced_revision},
                    {"consequences", report.consequences},
                    {"notes", report.notes},
                    {"kept", path_or_null(report.kept)}},
                   sentences(text));
  return {};
}

Result<> run_export(const Invocation& invocation, const PointOptions& options, const CLI::App& command) {
  const auto config = TRY(invocation.config());
  const backup::Point point = TRY(options.point(command));
  std::error_code ignored;
  const Path file = std::filesystem::absolute(options.file, ignored);
  if (!file.has_filename() || (is_present(file) && !std::filesystem::is_regular_file(file, ignored))) {
    return fail("\"{}\" cannot be a file's name. Give one such as snapshot.db", options.file);
  }
  Meter meter(invocation);
  const backup::Workshop workshop{.scratch_dir = file.parent_path(), .progress = meter.progress()};
  const auto source = TRY(operations::open_backups(config, options.from.value_or("")));
  const backup::Plan plan = TRY(backup::make_plan(*source, point, workshop));
  TRY(backup::require_space(workshop.scratch_dir, plan.db_bytes() + plan.scratch_bytes(), 0, "export"));
  Strings text = plan.notes;
  if (!invocation.dry_run) {
    if (is_present(file)) {
      Meter::clear();
      TRY(invocation.confirm(fmt::format("{} exists, and is replaced.", file)));
    }
    const auto merged = TRY(backup::export_snapshot(*source, plan, file, workshop));
    text.insert(text.end(), merged.notes.begin(), merged.notes.end());
  }
  Meter::clear();
  const Json report = {{"dry_run", invocation.dry_run},
                       {"file", file.native()},
                       {"revision", plan.revision},
                       {"time", format_time(plan.time)},
                       {"notes", text}};
  text.push_back(
      fmt::format("{} revision {} to {}", invocation.dry_run ? "Would write" : "Wrote", plan.revision, file));
  invocation.print(report, sentences(text));
  return {};
}

Result<> run_verify(const Invocation& invocation) {
  const auto config = TRY(invocation.config());
  Meter meter(invocation);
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
  Meter meter(invocation);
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
  return fmt::format("The data is damaged: {}.\n{}", join(remedy.problems, "; "),
                     sentences(remedy.consequences));
}

Result<> run_repair(const Invocation& invocation) {
  const auto config = TRY(invocation.config());
  Meter meter(invocation);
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

// A command that reads the backups up to a point.
CLI::App& add_with_point(Commands& commands, const std::string& name, const std::string& summary,
                         std::string_view example, const std::shared_ptr<PointOptions>& options,
                         Result<> (*run)(const Invocation&, const PointOptions&, const CLI::App&)) {
  const auto self = std::make_shared<const CLI::App*>();
  CLI::App& command =
      commands.add(name, summary, {.reports = true, .changes = true, .risky = true, .example = example},
                   [=](const Invocation& invocation) { return run(invocation, *options, **self); });
  *self = &command;
  options->add_to(command);
  return command;
}

}  // namespace

void add_restore_commands(Commands& commands) {
  const auto exported = std::make_shared<PointOptions>();
  add_with_point(commands, "backup export", "Write a snapshot file that etcdutl restores",
                 "etcd-agent backup export snapshot.db", exported, run_export)
      .add_option("file", exported->file, "Where to write it")
      ->type_name("FILE")
      ->required();
  commands.add("backup drill", "Restore the newest backup on the side, and start etcd on it",
               {.reports = true, .example = "etcd-agent backup drill"}, run_drill);

  const auto restored = std::make_shared<PointOptions>();
  add_with_point(commands, "restore", "Go back to the latest backup, a revision or a time",
                 R"(etcd-agent restore --time "10m ago" --yes)", restored, run_restore)
      .add_flag("--no-bump", restored->no_bump,
                "Resume at the restored revision; Kubernetes will not list again");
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
