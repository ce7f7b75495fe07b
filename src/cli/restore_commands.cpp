// restore and backup export: the commands that read the backups up to a point.
#include "etcd_agent/backup/unpack.hpp"
#include "meter.hpp"

namespace etcd_agent::cli {
namespace {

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

Result<> run_restore(const Invocation& invocation, const PointOptions& options, const CLI::App& command) {
  const auto config = TRY(invocation.config());
  Meter meter;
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
  Meter meter;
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

  const auto restored = std::make_shared<PointOptions>();
  add_with_point(commands, "restore", "Go back to the latest backup, a revision or a time",
                 R"(etcd-agent restore --time "10m ago" --yes)", restored, run_restore)
      .add_flag("--no-bump", restored->no_bump,
                "Resume at the restored revision; Kubernetes will not list again");
}

}  // namespace etcd_agent::cli
