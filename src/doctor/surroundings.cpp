// What the HA manager brings to the active host: the mount, DRBD and the addresses.
#include "checks.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/host/addresses.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/drbd.hpp"
#include "etcd_agent/host/mounts.hpp"

namespace etcd_agent::doctor {
namespace {

// On a standby it is as it should be that the volume and the floating address are elsewhere.
bool is_meant_to_serve(const config::Config& config) {
  const control::Records records = control::Runtime(config.site).read();
  return records.wanted() || records.launch.phase == policy::Phase::refused;
}

bool is_port_taken(const Url& url) {
  return host::look_at_port(url.host == "localhost" ? "127.0.0.1" : url.host, url.port) ==
         host::Port::listening;
}

}  // namespace

Findings examine_mount_point(const config::Config& config) {
  const Path& base_dir = config.data.base_dir;
  if (config.data.volume == config::Volume::none) {
    return {};
  }
  const auto mount = TRY(host::find_mount(base_dir));
  const auto usable = datadir::check_volume(config.data);
  if (mount && usable) {
    return found(Grade::ok, "{} is mounted from {}", base_dir, mount->source);
  }
  if (mount) {
    return fault(mount->read_only ? Fault{.cause = "read-only", .next = "dmesg --level=err,crit"}
                                  : Fault{.cause = "wrong-volume", .next = "findmnt " + as_typed(base_dir)},
                 "{}", usable.error().message);
  }
  if (!usable && is_meant_to_serve(config)) {
    // A shared disk that the other controller has mounted would not survive a second mount.
    const bool is_managed = config.role.mode != config::Role::Mode::always;
    const std::string next = config.data.volume == config::Volume::drbd
                                 ? "drbdadm status"
                                 : (is_managed ? "findmnt " : "mount ") + as_typed(base_dir);
    return fault(
        {.cause = "not-mounted", .next = next}, "etcd was asked to run here, but {} is not mounted. {}",
        base_dir,
        is_managed ? "Let the HA manager bring it; on a standby, `etcd-agent stop` clears this" : "Mount it");
  }
  if (!is_present(base_dir)) {
    return found(Grade::warning, "{} does not exist, and not every HA manager makes it. Create it", base_dir);
  }
  if (const auto strays = TRY(list_directory(base_dir)); !strays.empty()) {
    return found(Grade::warning, "{} lies under the unmounted {}, where the volume will hide it",
                 strays.front(), base_dir);
  }
  return found(Grade::ok, "{} is empty, ready for the volume", base_dir);
}

Findings examine_drbd(const config::Config& config) {
  if (config.data.volume != config::Volume::drbd) {
    return {};
  }
  if (!host::is_drbd_loaded()) {
    return fail("the DRBD module is not loaded. Have the HA manager start DRBD");
  }
  const auto text = TRY(host::output_of({.arguments = host::drbd_state_command()}, time_for_a_check));
  const auto devices = TRY(host::parse_drbd_state(text));
  const auto device = TRY(host::drbd_device_for(devices, config.data.base_dir, config.data.drbd_resource));
  if (const auto obstacle = device.obstacle_to_taking_over()) {
    return fail("{}. {}", device.summary(), *obstacle);
  }
  return found(device.is_redundant() && !device.suspended ? Grade::ok : Grade::warning, "{}",
               device.summary());
}

Findings examine_addresses(const config::Config& config) {
  const control::Runtime runtime(config.site);
  const control::Records before = runtime.read();
  const std::vector<Url> urls = config.etcd.listen_urls();
  for (const Url& url : urls) {
    if (!before.etcd_runs() && !before.operation && is_port_taken(url) && !runtime.read().etcd_runs()) {
      return fault({.cause = "port-in-use", .next = fmt::format("ss -ltnp 'sport = :{}'", url.port)},
                   "another process listens on {}, so etcd cannot. End it, or choose another port",
                   url.text());
    }
  }
  const auto elsewhere = host::missing_address(urls);
  if (!elsewhere) {
    return found(Grade::ok, "etcd's addresses are on this host, and its ports are {}",
                 before.etcd_runs() ? "its own" : "free");
  }
  if (is_meant_to_serve(config)) {
    return fault({.cause = "address-missing", .next = "ip address"},
                 "the address {} is not on this host. Have the HA manager bring it up", *elsewhere);
  }
  return found(Grade::ok, "{} is not on this host, and must come with a takeover", *elsewhere);
}

}  // namespace etcd_agent::doctor
