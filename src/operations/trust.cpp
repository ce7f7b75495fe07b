#include "etcd_agent/operations/trust.hpp"

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::operations {

bool runs_on_old_trust(const config::Config& config) {
  const control::Records records = control::Runtime(config.site).read();
  if (!records.etcd_runs() || !records.launch.started) {
    return false;
  }
  const config::StartSettings& then = records.launch.started->settings;
  const config::StartSettings present = config::start_settings(config);
  const auto changed = [&](const std::string& file) {
    return then.contains(file) && present.contains(file) && then.at(file) != present.at(file);
  };
  return changed(config.tls.client.ca_file) || changed(config.tls.peer.ca_file);
}

}  // namespace etcd_agent::operations
