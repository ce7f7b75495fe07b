#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/config/accepted.hpp"
#include "etcd_agent/operations/rollback.hpp"

namespace etcd_agent::cli {
namespace {

// launch goes by the accepted configuration, so that must be the one that was rehearsed.
Result<> bring_into_force(const Invocation& invocation, const config::Config& config) {
  const auto accepted = config::load_accepted(config.site.state_dir);
  if (!accepted || config::start_settings(*accepted) != config::start_settings(config) ||
      accepted->upgrade != config.upgrade) {
    TRY(accept_edited_config(invocation));
  }
  return {};
}

// The plan is made again under the lock, since the answer to the question may have been long in coming.
Result<> check_unchanged(Version agreed, Version current) {
  return current.series() == agreed.series()
             ? Result<>()
             : fail("the data's version has changed meanwhile. Run this again");
}

Result<> run_upgrade(Invocation& invocation, bool unattended) {
  const config::Config config = TRY(invocation.config());
  if (!invocation.dry_run) {
    TRY(operations::settle_before_version_change(config, false));
  }
  const auto plan = TRY(operations::plan_upgrade(config));
  Json report{{"from", plan.from.series_text()},
              {"to", plan.to()},
              {"steps", Json::array()},
              {"v2_keys", plan.v2_keys.size()},
              {"dry_run", invocation.dry_run}};
  for (const datadir::Binary& step : plan.steps) {
    report["steps"].push_back({{"version", step.version}, {"binary", step.path}});
  }
  std::string text = plan.describe();
  if (!invocation.dry_run && !plan.steps.empty()) {
    if (unattended) {
      TRY(operations::check_consent(config, plan.to()));
    } else {
      TRY(invocation.confirm(text));
      TRY(bring_into_force(invocation, config));
    }
    auto operation = TRY(control::Operation::begin(config, "upgrade", 30s));
    const auto current = TRY(operations::plan_upgrade(config));
    TRY(check_unchanged(plan.from, current.from));
    text = TRY(operations::upgrade(config, operation, current, Invocation::progress));
  }
  report["summary"] = text;
  invocation.print(report, text);
  return {};
}

Result<> run_rollback(Invocation& invocation, bool accept_loss) {
  const config::Config config = TRY(invocation.config());
  if (!invocation.dry_run) {
    TRY(operations::settle_before_version_change(config, true));
  }
  const auto plan = TRY(operations::plan_rollback(config));
  std::string text = plan.describe();
  if (!invocation.dry_run) {
    TRY(invocation.confirm(text));
    TRY(bring_into_force(invocation, config));
    auto operation = TRY(control::Operation::begin(config, "rollback", 30s));
    const auto current = TRY(operations::plan_rollback(config));
    TRY(check_unchanged(plan.from, current.from));
    text = TRY(operations::roll_back(config, operation, current, accept_loss, Invocation::progress));
  }
  invocation.print({{"from", plan.from.series_text()},
                    {"to", plan.binary.version},
                    {"binary", plan.binary.path},
                    {"losses", plan.losses},
                    {"dry_run", invocation.dry_run},
                    {"summary", text}},
                   text);
  return {};
}

Result<> run_tend_upgrades(Invocation& invocation) {
  const auto news = TRY(operations::tend_upgrades(TRY(invocation.config())));
  invocation.print({{"notice", news.notice}, {"consented", news.consented}}, news.notice);
  return {};
}

}  // namespace

void add_upgrade_commands(Commands& commands) {
  const auto unattended = std::make_shared<bool>();
  commands
      .add("upgrade", "Move the data to the minor version of etcd.binary",
           {.reports = true, .changes = true, .risky = true, .example = "etcd-agent upgrade --dry-run"},
           [=](Invocation& invocation) { return run_upgrade(invocation, *unattended); })
      .add_flag("--unattended", *unattended)
      ->group("");

  const auto accept_loss = std::make_shared<bool>();
  commands
      .add("rollback", "Return to the minor version before the last upgrade, with the writes made since",
           {.reports = true, .changes = true, .risky = true, .example = "etcd-agent rollback --dry-run"},
           [=](Invocation& invocation) { return run_rollback(invocation, *accept_loss); })
      .add_flag("--accept-loss", *accept_loss, "Go on even though something cannot be carried over");

  commands.add("tend-upgrades", "Look for a pending upgrade", {.reports = true, .hidden = true},
               run_tend_upgrades);
}

}  // namespace etcd_agent::cli
