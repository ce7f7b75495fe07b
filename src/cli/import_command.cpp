#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/operations/check.hpp"
#include "etcd_agent/operations/surroundings.hpp"

namespace etcd_agent::cli {
namespace {

struct ImportOptions {
  std::string file;
  std::string data_dir;
  bool diff = false;
};

// Every flag, marked as in a unified diff. One whose value changes has its two lines together.
Strings flag_diff(const Strings& before, const Strings& after) {
  std::map<std::string, Strings> by_name;
  const auto add = [&](const std::string& flag, char mark) {
    by_name[flag.substr(0, flag.find('='))].push_back(one_line(fmt::format("{} {}", mark, flag)));
  };
  for (const std::string& flag : before) {
    add(flag, contains(after, flag) ? ' ' : '-');
  }
  for (const std::string& flag : after) {
    if (!contains(before, flag)) {
      add(flag, '+');
    }
  }
  Strings diff;
  for (const auto& [name, marked] : by_name) {
    diff.insert(diff.end(), marked.begin(), marked.end());
  }
  return diff;
}

// Tells of each on standard error, and gives them for --json.
Json report_notes(const std::vector<config::ImportNote>& notes) {
  Json all = Json::array();
  for (const config::ImportNote& note : notes) {
    const std::string_view kind = name_of(note.kind);
    all.push_back({{"kind", kind}, {"key", note.key}, {"origin", note.origin}, {"why", note.why}});
    const std::string origin = note.origin.empty() ? "" : " (" + note.origin + ")";
    fmt::print(stderr, "{}\n", one_line(fmt::format("{} {}{}: {}", kind, note.key, origin, note.why)));
  }
  return all;
}

Result<> run_import(const Invocation& invocation, const ImportOptions& options) {
  std::error_code ignored;
  const Path file = std::filesystem::absolute(options.file, ignored).lexically_normal();
  const std::string text = TRY(read_file(options.file, 256 * KiB));
  config::Surroundings host = operations::survey_host();
  if (!options.data_dir.empty()) {
    host.data_dir = std::filesystem::absolute(options.data_dir, ignored);
  }
  const config::Imported imported = TRY(config::import_setup(text, file, host));

  Json report = {{"toml", imported.toml}, {"notes", report_notes(imported.notes)}};
  if (!options.diff) {
    invocation.print(report, imported.toml);
    return {};
  }
  const Strings next = TRY(during("cannot tell etcd's next flags", operations::next_flags(imported.config)));
  const Strings diff = flag_diff(imported.former_flags, next);
  report["diff"] = diff;
  invocation.print(
      report, fmt::format("--- etcd as {} sets it up\n+++ etcd at its next start under the agent\n{}", file,
                          join(diff, "\n")));
  return {};
}

}  // namespace

void add_import_command(Commands& commands) {
  const auto options = std::make_shared<ImportOptions>();
  CLI::App& command =
      commands.add("import", "Print a configuration that matches an existing etcd set-up",
                   {.reports = true,
                    .example = "etcd-agent import /etc/default/etcd --diff\n"
                               "etcd-agent import /etc/default/etcd > /etc/etcd-agent/config.toml"},
                   [options](Invocation& invocation) { return run_import(invocation, *options); });
  command
      .add_option("FILE", options->file, "etcd's environment file, YAML configuration, unit or static pod")
      ->required();
  command.add_flag("--diff", options->diff,
                   "Print how etcd's flags would change, instead of the configuration");
  command.add_option("--data-dir", options->data_dir, "Where the data is, if the file does not say")
      ->type_name("PATH");
}

}  // namespace etcd_agent::cli
