#include "command.hpp"
#include "etcd_agent/base/fd.hpp"
#include "reference.hpp"

namespace etcd_agent::cli {
namespace {

OptionReference reference_of(const CLI::Option& option) {
  OptionReference found{.summary = option.get_description()};
  for (const std::string& name : option.get_snames()) {
    found.names.push_back("-" + name);
  }
  for (const std::string& name : option.get_lnames()) {
    found.names.push_back("--" + name);
  }
  if (found.names.empty()) {
    found.names.push_back(option.get_single_name());
  } else if (option.get_items_expected_max() > 0) {
    const std::string type = option.get_type_name();
    found.value = type.empty() ? "VALUE" : type.substr(0, type.find(':'));
  }
  return found;
}

// CLI11 hides what is in no group.
void gather_reference(const CLI::App& app, const std::string& name, Reference& reference) {
  const auto is_shown = [](const auto* each) { return !each->get_group().empty(); };
  const std::string footer = app.get_footer();
  CommandReference command{
      .name = name, .summary = app.get_description(), .example = footer.substr(footer.find('\n') + 1)};
  for (const CLI::Option* option : app.get_options(is_shown)) {
    command.options.push_back(reference_of(*option));
  }
  const auto below = app.get_subcommands(is_shown);
  for (const CLI::App* each : below) {
    command.verbs.emplace_back(each->get_name(), each->get_description());
  }
  reference.push_back(std::move(command));
  for (const CLI::App* each : below) {
    gather_reference(*each, (name.empty() ? "" : name + " ") + each->get_name(), reference);
  }
}

Result<> print_reference(const Commands& commands, const std::string& form) {
  Reference reference;
  gather_reference(commands.app(), "", reference);
  const std::map<std::string, std::string (*)(const Reference&)> writers{
      {"man", manual_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};
  return write_all(STDOUT_FILENO, writers.at(form)(reference));
}

}  // namespace

void add_reference_commands(Commands& commands) {
  const auto shell = std::make_shared<std::string>();
  commands
      .add("completions", "Print a completion script for bash, zsh or fish",
           {.example = "source <(etcd-agent completions bash)"},
           [&commands, shell](Invocation&) { return print_reference(commands, *shell); })
      .add_option("SHELL", *shell, "bash, zsh or fish")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));
  commands.add("manual", "Print the manual page's source", {.hidden = true},
               [&commands](Invocation&) { return print_reference(commands, "man"); });
}

}  // namespace etcd_agent::cli
