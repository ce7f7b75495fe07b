#include "etcd_agent/operations/restart.hpp"

#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::operations {

Result<> restart(const control::Runtime& runtime, Instant deadline) {
  const control::Records before = runtime.read();
  const auto config = config::load_accepted(runtime.site().state_dir);
  // A change is applied on both controllers alike, and on the standby this must not become a start.
  if (config && !before.wanted() &&
      (!config->restart.command.empty() || !datadir::check_volume(config->data))) {
    return fail(
        "etcd is not running here, and its next start takes up any change. Run this on the active "
        "controller, or run `etcd-agent start`");
  }
  if (!config || !before.etcd_runs()) {
    return control::restart(runtime, control::Asker::command, deadline);
  }
  const cluster::Turn turn = TRY(during("cannot restart", cluster::Turn::take(*config, 20s)));
  if (config->restart.command.empty()) {
    return control::restart(runtime, control::Asker::command, deadline);
  }
  TRY(during("restart.command failed",
             host::output_of({.arguments = config->restart.command}, deadline - now())));
  // The manager may do it after its command has returned.
  const auto replaced = [&](const control::Records& records) {
    return records.launch.process != before.launch.process;
  };
  if (!replaced(TRY(runtime.wait_until(std::min(deadline, now() + 2min), replaced)))) {
    return fail(
        "restart.command succeeded, but the HA manager has not restarted etcd. Look at the manager's status");
  }
  return control::await_serving(runtime, deadline);
}

}  // namespace etcd_agent::operations
