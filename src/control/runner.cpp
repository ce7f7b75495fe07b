// What runs launch: systemd, or the daemon.
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/systemd.hpp"

namespace etcd_agent::control {

Strings helper_command(const config::Site& site, const std::string& verb) {
  Strings command{host::service_program(), "--runtime-dir", site.runtime_dir, "--state-dir", site.state_dir};
  if (!site.instance.empty()) {
    command.insert(command.begin() + 1, {"--instance", site.instance});
  }
  if (!verb.empty()) {
    command.push_back(verb);
  }
  return command;
}

bool is_runner_idle(const Runtime& runtime, Instant deadline) {
  if (!runtime.site().under_systemd()) {
    const auto reply = ask_daemon(runtime.site(), {{"verb", "ping"}}, deadline);
    return !reply && reply.error().number == ECONNREFUSED;
  }
  auto systemd = host::Systemd::connect(deadline);
  return systemd && systemd->state(runtime.site().etcd_unit).value_or(host::UnitState{}).is_down();
}

}  // namespace etcd_agent::control
