#include "member_version.hpp"

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/operations/backup.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

// One write of the manifest decides, so a crash leaves the member on one version or the other.
Result<> restart_member_as(const config::Config& config, control::Operation& operation, Version version) {
  TRY(operation.take_etcd_down());
  TRY(datadir::update_manifest(config.data.base_dir,
                               [&](datadir::Manifest& manifest) { manifest.etcd_version = version; }));
  return operation.bring_etcd_back();
}

}  // namespace

Result<RollbackPlan> plan_member_rollback(const config::Config& config, const Path& data_dir,
                                          Version current) {
  const Version of_cluster = datadir::read_cluster_version(data_dir).value_or(current);
  if (of_cluster.series() >= current.series()) {
    return fail(
        "the whole cluster is at etcd {}, so no member can go back. Only `etcd-agent restore` on an older "
        "binary can",
        current.series_text());
  }
  return RollbackPlan{.from = current,
                      .binary = TRY(datadir::choose_binary(config, of_cluster)),
                      .source = "this member's present data"};
}

Result<std::string> switch_member(const config::Config& config, control::Operation& operation, Version from,
                                  Version to, const StageReport& report) {
  const datadir::Location location = TRY(datadir::adopt(config));
  const Version of_cluster = datadir::read_cluster_version(location.data_dir).value_or(from);
  if (to.minor > of_cluster.minor + 1) {
    return fail(
        "the cluster is at etcd {}, and goes one minor version at a time. Bring every member to 3.{} first",
        of_cluster.series_text(), of_cluster.minor + 1);
  }
  if (to > from && serving_etcd(config)) {
    report("taking a full backup");
    TRY(back_up(config, backup::TakeFull::always, upgrade_pin(from)));
  }
  report("waiting for this member's turn");
  const cluster::Turn turn = TRY(cluster::Turn::take(config, 3min));
  report("restarting as etcd " + to.text());
  const auto switched = restart_member_as(config, operation, to);
  if (location.manifest && (!switched || to < from)) {
    TRY(hold_back(config, location.manifest->identity, std::max(from, to)));
  }
  if (!switched) {
    log::if_failed(restart_member_as(config, operation, from));
    return fail("etcd {} did not serve ({}). See `etcd-agent status`", to.text(), switched.error().message);
  }
  std::string outcome = fmt::format("this member went from etcd {} to {}", from.series_text(), to.text());
  control::record_event(config.site, to > from ? "upgrade" : "rollback", outcome);
  return outcome;
}

}  // namespace etcd_agent::operations
