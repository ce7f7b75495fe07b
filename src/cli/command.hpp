// What every command of etcd-agent shares.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::cli {

class Invocation {
 public:
  Result<config::Config> config() const;
  // Works with a broken or missing configuration too.
  [[nodiscard]] config::Site site() const;

  // Prints `data` under --json, else `text`.
  void print(const Json& data, std::string_view text) const;
  // Says what is about to happen. Succeeds with --yes, or a yes at the terminal.
  Result<> confirm(std::string_view consequences) const;
  // Overwrites one line on a terminal, and prints nothing elsewhere. Empty text clears it.
  static void progress(std::string_view text);

  Path config_file{config::default_file};
  std::string instance;
  Path accepted_in;  // a state directory, when the daemon or launch is the caller
  bool json = false;
  bool dry_run = false;
  bool yes = false;
  int exit_code = 0;  // for a command that ran well and has bad news
};

struct Traits {
  bool reports = false;      // takes --json
  bool changes = false;      // takes --dry-run
  bool risky = false;        // takes --yes
  bool hidden = false;       // only the agent itself runs it
  std::string_view example;  // one command a line; by default, its bare name
};

// What `reload` does. Gives a sentence on the outcome.
Result<std::string> accept_edited_config(const Invocation& invocation);

using Action = std::function<Result<>(Invocation&)>;

class Commands {
 public:
  Commands();

  // `name` is "restore", or "backup now" after group("backup", ...). Add the command's own options to the
  // result, and keep their values in a shared_ptr that `action` captures.
  CLI::App& add(const std::string& name, const std::string& summary, const Traits& traits, Action action);
  void group(const std::string& name, const std::string& summary);

  [[nodiscard]] const CLI::App& app() const { return app_; }
  int run(int argc, char** argv);

 private:
  CLI::App app_;
  Invocation invocation_;
  std::map<const CLI::App*, Action> actions_;
};

void add_all_commands(Commands& commands);

// One for each file of commands.
void add_lifecycle_commands(Commands& commands);
void add_status_commands(Commands& commands);
void add_doctor_command(Commands& commands);
void add_setup_commands(Commands& commands);
void add_defrag_command(Commands& commands);
void add_upgrade_commands(Commands& commands);
void add_clean_command(Commands& commands);
void add_import_command(Commands& commands);
void add_reference_commands(Commands& commands);
void add_member_commands(Commands& commands);
void add_backup_commands(Commands& commands);
void add_restore_commands(Commands& commands);
void add_verify_commands(Commands& commands);
void add_offsite_commands(Commands& commands);
void add_certs_commands(Commands& commands);

}  // namespace etcd_agent::cli
