#include "etcd_agent/datadir/binaries.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/operations/upgrade.hpp"
#include "etcd_agent/policy/versions.hpp"
#include "etcd_agent/store/v2_keys.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {

std::string UpgradePlan::describe() const {
  if (steps.empty()) {
    return fmt::format("the data is at etcd {} already, as etcd.binary is", from.series_text());
  }
  if (is_member) {
    return fmt::format("take a full backup, wait for this member's turn, and restart it as etcd {}",
                       to().text());
  }
  Strings text{fmt::format("upgrade the data from etcd {}:", from.series_text())};
  text.emplace_back(serving ? "  take a full backup, and rehearse on it while etcd serves"
                            : "  etcd is not serving, so work on a copy and keep the present directory");
  for (const datadir::Binary& step : steps) {
    text.push_back(fmt::format("  {} etcd {} ({}), and compare the data", serving ? "restart as" : "run",
                               step.version.text(), step.path));
  }
  if (!v2_keys.empty()) {
    text.push_back(
        fmt::format("{}. They stay, but no backup or rollback carries them, and etcd 3.6 refuses them",
                    describe_v2_keys(v2_keys)));
  }
  return join(text, "\n");
}

Result<UpgradePlan> plan_upgrade(const config::Config& config) {
  const LiveData live = TRY(find_live_data(config));
  const datadir::Location& location = live.location;
  if (!datadir::holds_data(location.data_dir)) {
    return fail("{} holds no database. See `etcd-agent verify`", location.data_dir);
  }
  UpgradePlan plan{.from = live.version, .serving = live.serving, .is_member = config.cluster.has_several()};

  const datadir::Binary target = TRY(datadir::inspect_binary(config.etcd.binary, config.site.state_dir));
  const auto binaries = datadir::available_binaries(config);
  std::vector<Version> versions;
  std::ranges::transform(binaries, std::back_inserter(versions), &datadir::Binary::version);
  const auto path = TRY(policy::upgrade_path(plan.from, target.version, versions));
  for (const Version& version : path) {
    const datadir::Binary& binary =
        version == target.version ? target : *std::ranges::find(binaries, version, &datadir::Binary::version);
    const Strings rendered = TRY(flags::render(config, {.version = version, .data_dir = location.data_dir}));
    TRY(datadir::check_flags(config, binary, rendered));
    plan.steps.push_back(binary);
  }
  if (plan.steps.empty()) {
    return plan;
  }

  plan.v2_keys = TRY(store::find_v2_keys(location.data_dir));
  if (!plan.v2_keys.empty() && !policy::keeps_v2_store(plan.to())) {
    return fail("{}, and etcd {} does not start on them. Move or delete them through the v2 API first",
                describe_v2_keys(plan.v2_keys), plan.to().series_text());
  }
  TRY(check_room_for_copies(location.data_dir, 1, "rehearsal"));
  return plan;
}

}  // namespace etcd_agent::operations
