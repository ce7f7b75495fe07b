#include "usage.hpp"

#include <fmt/format.h>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::cli {
namespace {

// The verbs and long options that --help shows for it.
Strings words_taken_by(const CLI::App& command) {
  const auto is_shown = [](const auto* each) { return !each->get_group().empty(); };
  Strings taken;
  for (const CLI::App* verb : command.get_subcommands(is_shown)) {
    taken.push_back(verb->get_name());
  }
  for (const CLI::Option* option : command.get_options(is_shown)) {
    for (const std::string& name : option->get_lnames()) {
      taken.push_back("--" + name);
    }
  }
  return taken;
}

}  // namespace

const CLI::App& chosen_command(const CLI::App& program) {
  const CLI::App* command = &program;
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
  }
  return *command;
}

std::string full_name(const CLI::App& command) {
  std::string name = command.get_name();
  for (const CLI::App* above = command.get_parent(); above != nullptr; above = above->get_parent()) {
    name = fmt::format("{} {}", above->get_name(), name);
  }
  return name;
}

std::string explain_misuse(const CLI::App& program, const CLI::ParseError& error) {
  const CLI::App& command = chosen_command(program);
  const bool wants_verb = !command.get_subcommands({}).empty();
  const std::string see_help = fmt::format("See `{} --help`", full_name(command));
  const Strings unknown = program.remaining(true);
  if (unknown.empty()) {
    return wants_verb && error.get_name() == "RequiredError"
               ? std::string(trim(program.help()))
               : fmt::format("{}. {}", one_line(error.what()), see_help);
  }
  const std::string word = unknown.front().substr(0, unknown.front().find('='));
  const auto meant = closest(word, words_taken_by(command));
  const std::string next = meant ? fmt::format("Did you mean {}?", *meant) : see_help;
  if (word.starts_with('-')) {
    return fmt::format("{} has no option {}. {}", full_name(command), one_line(word), next);
  }
  return wants_verb ? fmt::format("there is no command {}. {}", one_line(word), next)
                    : fmt::format("{} does not take {}. {}", full_name(command), one_line(word), next);
}

}  // namespace etcd_agent::cli
