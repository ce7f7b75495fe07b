#include "etcd_agent/operations/init.hpp"

#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/datadir/layout.hpp"

namespace etcd_agent::operations {

Result<InitPlan> plan_init(const config::Config& config) {
  TRY(datadir::check_volume(config.data));
  const datadir::Location location = TRY(datadir::locate(config));
  if (datadir::holds_data(location.data_dir)) {
    return fail("{} already holds a database. Start it with `etcd-agent start`", location.data_dir);
  }
  const auto& manifest = location.manifest;
  if (manifest && manifest->intent) {
    return fail("this volume has an unfinished {}. Run `etcd-agent repair`", manifest->intent->kind);
  }
  if (manifest && manifest->created) {
    return InitPlan{location.data_dir,
                    fmt::format("the manifest names the database {}", manifest->identity.uuid)};
  }
  return InitPlan{location.data_dir, TRY(datadir::sign_of_earlier_database(config))};
}

Result<> init(const config::Config& config) {
  control::Operation operation = TRY(control::Operation::begin(config, "initialisation"));
  TRY(plan_init(config));
  TRY(operation.take_etcd_down());
  if (const Path manifest = datadir::manifest_path(config.data.base_dir); is_present(manifest)) {
    TRY(rename_durably(manifest, fmt::format("{}.before-init-{}", manifest, format_time(wall_now()))));
  }
  const datadir::Location location = TRY(datadir::plan_first_database(config));
  TRY(datadir::hand_to_etcd(config, location.data_dir));
  control::record_event(config.site, "init",
                        fmt::format("a new database was planned in {}", location.data_dir));
  return operation.bring_etcd_back();
}

}  // namespace etcd_agent::operations
