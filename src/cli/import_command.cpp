#include <unistd.h>

#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/operations/survey.hpp"

namespace etcd_agent::cli {
namespace {

struct ImportOptions {
  std::string file;
  std::string data_dir;
};

Result<> run_import(const Invocation& invocation, const ImportOptions& options) {
  std::error_code ignored;
  const Path file = std::filesystem::absolute(options.file, ignored).lexically_normal();
  const std::string text = TRY(read_file(options.file, 256 * KiB));
  config::Surroundings host = operations::survey_host();
  if (!options.data_dir.empty()) {
    host.data_dir = std::filesystem::absolute(options.data_dir, ignored);
  }
  const config::Imported imported = TRY(config::import_setup(text, file, host));

  Json notes = Json::array();
  for (const config::ImportNote& note : imported.notes) {
    const std::string_view kind = name_of(note.kind);
    notes.push_back({{"kind", kind}, {"key", note.key}, {"origin", note.origin}, {"why", note.why}});
    const std::string origin = note.origin.empty() ? "" : " (" + note.origin + ")";
    fmt::print(stderr, "{}\n", one_line(fmt::format("{} {}{}: {}", kind, note.key, origin, note.why)));
  }
  invocation.print({{"toml", imported.toml}, {"notes", notes}}, imported.toml);
  return {};
}

}  // namespace

void add_import_command(Commands& commands) {
  const auto options = std::make_shared<ImportOptions>();
  CLI::App& command = commands.add(
      "import", "Print a configuration that matches an existing etcd set-up",
      {.reports = true, .example = "etcd-agent import /etc/default/etcd > /etc/etcd-agent/config.toml"},
      [options](Invocation& invocation) { return run_import(invocation, *options); });
  command
      .add_option("FILE", options->file, "etcd's environment file, its YAML configuration or its static pod")
      ->required();
  command.add_option("--data-dir", options->data_dir, "Where the data is, if the file does not say")
      ->type_name("PATH");
}

}  // namespace etcd_agent::cli
