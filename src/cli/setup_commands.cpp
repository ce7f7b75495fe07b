#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/offsite/source.hpp"
#include "etcd_agent/operations/check.hpp"
#include "etcd_agent/operations/init.hpp"
#include "etcd_agent/operations/install.hpp"

namespace etcd_agent::cli {
namespace {

Result<> check(Invocation& invocation) {
  const auto config = invocation.config();
  const auto checked = config ? operations::check_configuration(*config) : std::unexpected(config.error());
  if (!checked) {
    invocation.print({{"valid", false}, {"problems", lines(checked.error().message)}}, "");
    return std::unexpected(checked.error());
  }
  for (const std::string& warning : checked->warnings) {
    log::warning("warning: {}", warning);
  }
  const Version version = checked->binary.version;
  invocation.print({{"valid", true}, {"etcd_version", version}, {"warnings", checked->warnings}},
                   fmt::format("{} is valid for etcd {}", config->file, version.text()));
  return {};
}

Result<> print_flags(Invocation& invocation) {
  const config::Config config = TRY(invocation.config());
  TRY(operations::check_configuration(config));
  const Strings flags = TRY(operations::next_flags(config));
  invocation.print(flags, join(flags, "\n"));
  return {};
}

void print_changes(const Invocation& invocation, const Strings& changes) {
  const std::string heading = invocation.dry_run ? "would do this:" : "done:";
  invocation.print({{"changes", changes}, {"dry_run", invocation.dry_run}},
                   changes.empty() ? "nothing to change" : heading + "\n  " + join(changes, "\n  "));
}

Result<> install(const Invocation& invocation, bool for_daemon) {
  const config::Config config = TRY(invocation.config());
  print_changes(invocation, TRY(operations::install(config, invocation.dry_run)));
  if (!invocation.dry_run && !for_daemon) {
    std::ignore =
        control::ask_daemon(config.site, {{"verb", "take-up-accepted"}}, now() + 5s);  // if one runs
  }
  return {};
}

Result<> uninstall(Invocation& invocation) {
  print_changes(invocation, TRY(operations::uninstall(invocation.site(), invocation.dry_run)));
  return {};
}

Result<> init(Invocation& invocation) {
  const config::Config config = TRY(invocation.config());
  operations::InitPlan plan = TRY(operations::plan_init(config));
  if (!plan.sign_of_earlier_database) {
    plan.sign_of_earlier_database = offsite::sign_of_earlier_database(config);
  }
  if (invocation.dry_run) {
    invocation.print(
        {}, fmt::format("would prepare an empty database in {}{}", plan.data_dir,
                        plan.sign_of_earlier_database ? ", although " + *plan.sign_of_earlier_database : ""));
    return {};
  }
  if (plan.sign_of_earlier_database) {
    TRY(invocation.confirm(
        fmt::format("There may have been a database: {}. A new one is empty; `etcd-agent restore` "
                    "brings the old one back.",
                    *plan.sign_of_earlier_database)));
  }
  TRY(operations::init(config));
  invocation.print(
      {}, fmt::format("{} is ready for an empty database, which etcd makes when it starts", plan.data_dir));
  return {};
}

}  // namespace

void add_setup_commands(Commands& commands) {
  commands.add("check", "Validate the configuration",
               {.reports = true, .example = "etcd-agent check\netcd-agent --config new.toml check"}, check);
  commands.add("flags", "Print etcd's flags for the next start", {.reports = true}, print_flags);
  const auto for_daemon = std::make_shared<bool>();
  commands
      .add("install", "Write etcd's override and init script, and adopt a running etcd",
           {.reports = true, .changes = true, .example = "etcd-agent install --dry-run"},
           [for_daemon](Invocation& invocation) { return install(invocation, *for_daemon); })
      .add_flag("--for-daemon", *for_daemon)
      ->group("");
  commands.add("uninstall", "Stop the daemon and put back what install replaced; etcd goes on serving",
               {.reports = true, .changes = true, .risky = true, .example = "etcd-agent uninstall --dry-run"},
               uninstall);
  commands.add("init", "Allow the next start to make a first, empty database",
               {.changes = true, .risky = true, .example = "etcd-agent init && etcd-agent start"}, init);
}

}  // namespace etcd_agent::cli
