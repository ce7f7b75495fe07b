#include "etcd_agent/operations/rollback.hpp"

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/binaries.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/operations/backup.hpp"
#include "member_version.hpp"
#include "step_back.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

Result<Version> series_before(const config::Config& config, const datadir::Location& location,
                              Version current) {
  const Version previous{current.major, current.minor - 1, 0};
  const auto history =
      location.manifest
          ? TRY(datadir::read_upgrade_history(config.data.base_dir, location.manifest->identity))
          : datadir::UpgradeHistory{};
  if (std::ranges::find(history.earlier, previous, &Version::series) == history.earlier.end()) {
    return fail(
        "this database is at etcd {} and was not upgraded to it by the agent, so there is nothing to roll "
        "back",
        current.series_text());
  }
  return previous;
}

}  // namespace

std::string RollbackPlan::describe() const {
  Strings text{fmt::format("roll the data back from etcd {} to {} ({}):", from.series_text(),
                           binary.version.text(), binary.path),
               fmt::format("  take etcd down, and build a new data directory from {}", source),
               "  keep the present directory"};
  for (const std::string& loss : losses) {
    text.push_back("this would be lost: " + loss);
  }
  return join(text, "\n");
}

Result<RollbackPlan> plan_rollback(const config::Config& config) {
  const LiveData live = TRY(find_live_data(config));
  const datadir::Location& location = live.location;
  if (config.cluster.has_several()) {
    return plan_member_rollback(config, location.data_dir, live.version);
  }
  const Version previous = TRY(series_before(config, location, live.version));
  const auto binary = datadir::choose_binary(config, previous);
  if (!binary) {
    return fail("this host has no etcd {}. Install one, and name it in upgrade.binaries",
                previous.series_text());
  }
  const Strings rendered =
      TRY(flags::render(config, {.version = binary->version, .data_dir = location.data_dir}));
  TRY(datadir::check_flags(config, *binary, rendered));
  TRY(check_room_for_copies(location.data_dir, 1, "rollback"));

  const auto chain = chain_before_upgrade(config, location.manifest->identity, previous);
  return RollbackPlan{
      .from = live.version,
      .binary = *binary,
      .source = chain ? fmt::format("the backup at revision {} and every change since", chain->full.revision)
                      : "the present data, since this host has no backup from before the upgrade",
      .losses = foreseen_losses(location.data_dir)};
}

Result<std::string> roll_back(const config::Config& config, control::Operation& operation,
                              const RollbackPlan& plan, bool accept_loss, const StageReport& report) {
  if (config.cluster.has_several()) {
    return switch_member(config, operation, plan.from, plan.binary.version, report);
  }
  if (!accept_loss) {
    TRY(refuse_losses(plan.losses));
  }
  if (const auto serving = serving_etcd(config)) {
    client::Etcd etcd(serving->endpoint);
    if (const auto members = etcd.members(10s)) {
      TRY(check_member_count(members->size()));
    }
    // A failure costs nothing yet: what the stream lacks is then read from the present data.
    report("backing up the last changes");
    log::if_failed(back_up(config, backup::TakeFull::if_needed));
  }
  // First, or consent in advance would upgrade again after a crash just past the swap.
  if (const auto target = datadir::inspect_binary(config.etcd.binary, config.site.state_dir)) {
    TRY(hold_back(config, TRY(datadir::adopt(config)).manifest->identity, target->version));
  }
  TRY(operation.take_etcd_down());
  const auto stepped = step_back(config, {.binary = plan.binary, .accept_loss = accept_loss}, report);
  if (!stepped) {
    log::if_failed(operation.bring_etcd_back());
    return std::unexpected(stepped.error());
  }
  Strings outcome{
      fmt::format("rolled back to etcd {} at revision {}, from {}; the etcd {} directory is kept as {}",
                  plan.binary.version.text(), stepped->revision, stepped->source, plan.from.series_text(),
                  stepped->kept)};
  outcome.insert(outcome.end(), stepped->notes.begin(), stepped->notes.end());
  control::record_event(config.site, "rollback", join(outcome, "; "));
  report("starting etcd");
  TRY(during(outcome.front(), operation.bring_etcd_back()));
  return join(outcome, "\n");
}

}  // namespace etcd_agent::operations
