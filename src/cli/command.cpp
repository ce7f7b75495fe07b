#include "command.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/cli/cli.hpp"
#include "etcd_agent/config/accepted.hpp"

namespace etcd_agent::cli {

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
    return {};
  }
  if (::isatty(STDIN_FILENO) == 0) {
    return fail("nothing was changed. Add --yes to go on");
  }
  std::cerr << "Go on? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  answer = lowercase(trim(answer));
  return answer == "y" || answer == "yes" ? Result<>() : fail("nothing was changed");
}

void Invocation::progress(std::string_view text) {
  if (::isatty(STDERR_FILENO) != 0) {
    std::cerr << fmt::format("\r\x1b[K{}", text.substr(0, 79));
  }
}

Commands::Commands() : app_("Keeps etcd serving, and its data whole.", "etcd-agent") {
  app_.set_version_flag("--version", fmt::format("etcd-agent {}", agent_version()));
  app_.add_option("--config", invocation_.config_file, "The configuration file")
      ->type_name("FILE")
      ->capture_default_str();
  app_.add_option("--instance", invocation_.instance, "One of several etcds on this host")->type_name("NAME");
  app_.add_option("--accepted", invocation_.accepted_in)->group("");
  app_.fallthrough();
  app_.require_subcommand(1);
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
  command.footer(traits.example.empty() ? "" : fmt::format("Example:\n  {}", traits.example));
  actions_[&command] = std::move(action);
  return command;
}

int Commands::run(int argc, char** argv) {
  constexpr int exit_usage = 2;
  try {
    app_.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (const auto unknown = app_.remaining(); !unknown.empty() && app_.get_subcommands().empty()) {
      Strings names;
      for (const CLI::App* command : this->app().get_subcommands({})) {
        names.push_back(command->get_name());
      }
      const auto meant = closest(unknown.front(), names);
      std::cerr << fmt::format("there is no command {}. {}\n", one_line(unknown.front()),
                               meant ? fmt::format("Did you mean {}?", *meant) : "See etcd-agent --help");
      return exit_usage;
    }
    return app_.exit(error) == 0 ? EXIT_SUCCESS : exit_usage;
  }
  const CLI::App* command = &app_;
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
  }
  if (app_.count("--config") == 0) {
    invocation_.config_file = config::file_of(invocation_.instance);
  }
  const Result<> named = config::check_instance_name(invocation_.instance);
  const Result<> result = named ? actions_.at(command)(invocation_) : named;
  Invocation::progress("");
  if (!result) {
    std::cerr << result.error().message << '\n';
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
