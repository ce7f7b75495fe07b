#include "etcd_agent/operations/trust.hpp"

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::operations {

Result<> take_up_credentials(const config::Config& config) {
  const control::Runtime runtime(config.site);
  const auto renewed = [&](const control::Started& started) {
    const config::Endpoint wanted = config.endpoint();
    const Strings pending = config::changed_keys(started.settings, config::start_settings(config));
    // If the listener itself is about to change, the new certificates are for the next etcd.
    const bool same_listener =
        wanted.url == started.endpoint.url &&
        std::ranges::none_of(pending, [](const std::string& key) { return key.starts_with("tls."); });
    config::Endpoint endpoint = same_listener ? wanted : started.endpoint;
    endpoint.user = wanted.user;
    endpoint.password_file = wanted.password_file;
    return endpoint;
  };
  if (const auto started = runtime.read().launch.started; started && started->endpoint != renewed(*started)) {
    TRY(runtime.update([&](control::Records& records) {
      if (auto& current = records.launch.started) {
        current->endpoint = renewed(*current);
      }
    }));
  }
  return {};
}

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
