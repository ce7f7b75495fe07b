#include "command.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "etcd_agent/base/advice.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/cli/cli.hpp"
#include "etcd_agent/config/accepted.hpp"
#include "progress_line.hpp"
#include "usage.hpp"

namespace etcd_agent::cli {
namespace {

void show_example(CLI::App& command, std::string_view example) {
  command.footer(fmt::format("Example{}:\n  {}", example.contains('\n') ? "s" : "",
                             replace_all(std::string(example), "\n", "\n  ")));
}

}  // namespace

Result<config::Config> Invocation::config() const {
  return accepted_in.empty() ? config::load(config_file, instance) : config::load_accepted(accepted_in);
}

config::Site Invocation::site() const {
  const auto loaded = config();
  return loaded ? loaded->site : config::salvage_site(config_file, instance);
}

void Invocation::print(const Json& data, std::string_view text) const {
  progress("");
  if (json || !text.empty()) {
    std::cout << (json ? json_text(data, 2) : text) << '\n' << std::flush;
  }
}

Result<> Invocation::confirm(std::string_view consequences) const {
  progress("");
  std::cerr << consequences << '\n';
  if (yes) {
    show_progress_if_slow("Working");
    return {};
  }
  if (::isatty(STDIN_FILENO) == 0) {
    return fail("nothing was changed. Add --yes to go on");
  }
  std::cerr << "Go on? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  answer = lowercase(trim(answer));
  show_progress_if_slow("Working");
  return answer == "y" || answer == "yes" ? Result<>() : fail("nothing was changed");
}

void Invocation::progress(std::string_view text) { show_progress(text); }

Commands::Commands() : app_("Keeps etcd serving, and its data whole.", "etcd-agent") {
  app_.set_version_flag("--version", fmt::format("etcd-agent {}", agent_version()));
  app_.add_option("--config", invocation_.config_file, "The configuration file")
      ->type_name("FILE")
      ->capture_default_str();
  app_.add_option("--instance", invocation_.instance, "One of several etcds on this host")->type_name("NAME");
  app_.add_option("--accepted", invocation_.accepted_in)->group("");
  app_.fallthrough();
  app_.require_subcommand(1);
  show_example(app_, "etcd-agent status\netcd-agent restore --help");
  // CLI11's own words for these mean nothing to an operator.
  app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app_.get_formatter()->label("Positionals", "Arguments");
  app_.get_formatter()->label("TEXT", "");
  app_.get_formatter()->label("REQUIRED", "");
}

void Commands::group(const std::string& name, const std::string& summary) {
  app_.add_subcommand(name, summary)->require_subcommand(1)->footer("");
}

CLI::App& Commands::add(const std::string& name, const std::string& summary, const Traits& traits,
                        Action action) {
  const auto parts = words(name);
  CLI::App* parent = parts.size() == 1 ? &app_ : app_.get_subcommand(std::string(parts.front()));
  CLI::App& command = *parent->add_subcommand(std::string(parts.back()), summary);
  if (traits.reports) {
    command.add_flag("--json", invocation_.json, "Print JSON");
  }
  if (traits.changes) {
    command.add_flag("--dry-run", invocation_.dry_run, "Say what would change, and change nothing");
  }
  if (traits.risky) {
    command.add_flag("-y,--yes", invocation_.yes, "Do not ask first");
  }
  if (traits.hidden) {
    command.group("");
  }
  const std::string example = traits.example.empty() ? full_name(command) : std::string(traits.example);
  show_example(command, example);
  if (!traits.hidden && std::as_const(*parent).get_footer().empty()) {
    show_example(*parent, example);  // a group shows its first command's
  }
  actions_[&command] = std::move(action);
  return command;
}

int Commands::run(int argc, char** argv) {
  constexpr int exit_usage = 2;
  Strings arguments(argv + std::min(argc, 1), argv + argc);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  try {
    app_.parse(Strings(arguments.rbegin(), arguments.rend()));  // CLI11 takes them from the back
  } catch (const CLI::Success& answer) {
    return app_.exit(answer);
  } catch (const CLI::ParseError& error) {
    std::cerr << explain_misuse(app_, error) << '\n';
    return exit_usage;
  }
  if (app_.count("--config") == 0) {
    invocation_.config_file = config::file_of(invocation_.instance);
  }
  if (!app_.got_subcommand("run")) {
    show_progress_if_slow("Working");
  }
  const Result<> named = config::check_instance_name(invocation_.instance);
  const Result<> result = named ? actions_.at(&chosen_command(app_))(invocation_) : named;
  Invocation::progress("");
  if (!result) {
    std::cerr << with_advice(result.error()) << '\n';
    return std::max(invocation_.exit_code, EXIT_FAILURE);
  }
  return invocation_.exit_code;
}

int main(int argc, char** argv) {
  // An operator's closed terminal or pipe must not end an operation half-way.
  std::signal(SIGPIPE, SIG_IGN);
  Commands commands;
  add_all_commands(commands);
  return commands.run(argc, argv);
}

}  // namespace etcd_agent::cli
