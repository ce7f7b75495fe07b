#include "etcd_agent/host/drbd.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/host/mounts.hpp"

namespace etcd_agent::host {
namespace {

// One line: "exists KIND name:value ...". Its text points into drbdsetup's output.
struct DrbdObject {
  std::string_view kind;
  std::map<std::string_view, std::string_view> fields;

  [[nodiscard]] std::string text(std::string_view name, std::string_view otherwise = "Unknown") const {
    const auto found = fields.find(name);
    return std::string(found == fields.end() ? otherwise : found->second);
  }
  [[nodiscard]] std::uint64_t number(std::string_view name) const {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(parse_integer(text(name)).value_or(0), 0));
  }
  [[nodiscard]] bool shares(const DrbdObject& other, std::string_view name) const {
    return text(name) == other.text(name);
  }
};

Result<std::vector<DrbdObject>> parse_drbd_objects(std::string_view text) {
  std::vector<DrbdObject> objects;
  for (const auto line : lines(text)) {
    const auto parts = words(line);
    if (parts.size() < 2 || parts[0] != "exists") {
      continue;
    }
    if (parts[1] == "-") {
      return objects;
    }
    DrbdObject& object = objects.emplace_back();
    object.kind = parts[1];
    for (const auto part : parts) {
      if (const auto colon = part.find(':'); colon != std::string_view::npos) {
        object.fields.emplace(part.substr(0, colon), part.substr(colon + 1));
      }
    }
  }
  return fail("drbdsetup did not list DRBD's whole state");
}

bool is_resync_state(std::string_view replication) {
  return replication.contains("Sync") || replication.starts_with("WFBitMap");
}

DrbdPeer describe_drbd_peer(const DrbdObject& connection, const DrbdObject& replica, std::uint64_t size_kib) {
  DrbdPeer peer{.name = connection.text("conn-name", "peer"),
                .connection = connection.text("connection"),
                .role = connection.text("role"),
                .disk = replica.text("peer-disk", "DUnknown"),
                .replication = replica.text("replication", "Off"),
                .tiebreaker = replica.text("peer-client") == "yes",
                .out_of_sync_bytes = replica.number("out-of-sync") * KiB};
  if (is_resync_state(peer.replication) && size_kib > 0) {
    // The share of the device that is in sync, which is what DRBD 9 calls done. Never rounded up to 100.
    const double behind = static_cast<double>(replica.number("out-of-sync")) / static_cast<double>(size_kib);
    peer.resync_percent = std::floor(std::max(1 - behind, 0.0) * 1000) / 10;
  }
  return peer;
}

DrbdDevice describe_drbd_device(const DrbdObject& volume, const std::vector<DrbdObject>& objects) {
  DrbdDevice device{.resource = volume.text("name"),
                    .minor = static_cast<unsigned>(volume.number("minor")),
                    .role = "Unknown",
                    .disk = volume.text("disk"),
                    .quorum = volume.text("quorum") != "no"};
  for (const auto& object : objects) {
    if (!object.shares(volume, "name")) {
      continue;
    }
    if (object.kind == "resource") {
      device.role = object.text("role");
      device.suspended = object.text("suspended", "no") != "no";  // otherwise it is the cause
    } else if (object.kind == "connection") {
      const auto replica = std::ranges::find_if(objects, [&](const DrbdObject& other) {
        return other.kind == "peer-device" && other.shares(volume, "name") &&
               other.shares(volume, "volume") && other.shares(object, "peer-node-id");
      });
      device.peers.push_back(describe_drbd_peer(object, replica == objects.end() ? DrbdObject{} : *replica,
                                                volume.number("size")));
    }
  }
  return device;
}

bool is_current_replica(const DrbdPeer& peer) { return peer.is_connected() && peer.disk == "UpToDate"; }

}  // namespace

bool DrbdDevice::is_resyncing() const {
  return std::ranges::any_of(peers, [](const DrbdPeer& peer) { return is_resync_state(peer.replication); });
}

std::optional<std::string> DrbdDevice::obstacle_to_taking_over() const {
  if (!quorum) {
    return "Reconnect it to enough peers for a quorum";
  }
  if (role == "Primary") {
    return std::nullopt;
  }
  // A disk stays UpToDate when the link breaks, though the other host goes on writing.
  if (!peers.empty() && std::ranges::none_of(peers, &DrbdPeer::is_connected)) {
    return "This copy may lack the other host's writes; reconnect it";
  }
  if (disk != "UpToDate") {
    return is_resyncing() ? "Wait for the resync to end"
                          : "This host has no current copy; attach and resync its disk";
  }
  return std::nullopt;
}

bool DrbdDevice::is_redundant() const {
  return std::ranges::count_if(peers, is_current_replica) + (disk == "UpToDate" ? 1 : 0) >= 2;
}

std::string DrbdDevice::summary() const {
  std::string text = fmt::format("{} is {} and {}{}{}", resource, role, disk,
                                 quorum ? "" : ", without quorum", suspended ? ", with I/O suspended" : "");
  for (const auto& peer : peers) {
    text += peer.is_connected() ? fmt::format("; {} is {} and {}", peer.name, peer.role, peer.disk)
                                : fmt::format("; {} is not connected ({})", peer.name, peer.connection);
    if (peer.resync_percent) {
      text += fmt::format(", resync {:.1f}%", *peer.resync_percent);
    }
  }
  return text;
}

void to_json(Json& out, const DrbdDevice& device) {
  Json peers = Json::array();
  for (const auto& peer : device.peers) {
    peers.push_back({{"name", peer.name},
                     {"connection", peer.connection},
                     {"role", peer.role},
                     {"disk", peer.disk},
                     {"replication", peer.replication},
                     {"tiebreaker", peer.tiebreaker},
                     {"out_of_sync_bytes", peer.out_of_sync_bytes},
                     {"resync_percent", peer.resync_percent}});
  }
  out = {{"resource", device.resource},
         {"minor", device.minor},
         {"role", device.role},
         {"disk", device.disk},
         {"suspended", device.suspended},
         {"quorum", device.quorum},
         {"resyncing", device.is_resyncing()},
         {"redundant", device.is_redundant()},
         {"peers", std::move(peers)},
         {"summary", device.summary()}};
}

bool is_drbd_loaded() { return is_present("/proc/drbd"); }

Strings drbd_state_command() { return {"drbdsetup", "events2", "--now", "--statistics", "all"}; }

Strings drbd_changes_command() { return {"drbdsetup", "events2", "all"}; }

Result<std::vector<DrbdDevice>> parse_drbd_state(std::string_view text) {
  const auto objects = TRY(parse_drbd_objects(text));
  std::vector<DrbdDevice> devices;
  for (const auto& object : objects) {
    if (object.kind == "device") {
      devices.push_back(describe_drbd_device(object, objects));
    }
  }
  return devices;
}

Result<DrbdDevice> choose_drbd_device(const std::vector<DrbdDevice>& devices,
                                      std::optional<unsigned> mounted_minor, std::string_view resource) {
  std::vector<const DrbdDevice*> likely;
  for (const auto& device : devices) {
    if (mounted_minor ? device.minor == *mounted_minor : device.resource == resource) {
      return device;
    }
    if (devices.size() == 1 || device.resource.contains("etcd")) {
      likely.push_back(&device);
    }
  }
  if (mounted_minor) {
    return fail("drbdsetup does not list the mounted device, drbd{}", *mounted_minor);
  }
  if (!resource.empty()) {
    return fail("the DRBD resource {} is not up. Have the HA manager start it", resource);
  }
  if (devices.empty()) {
    return fail("no DRBD resource is up. Have the HA manager start it");
  }
  if (likely.size() != 1) {
    return fail("cannot tell which DRBD resource holds etcd. Name it in data.drbd_resource");
  }
  return *likely.front();
}

Result<DrbdDevice> drbd_device_for(const std::vector<DrbdDevice>& devices, const Path& mount_point,
                                   std::string_view resource) {
  const auto mount = TRY(find_mount(mount_point));
  std::optional<unsigned> mounted_minor;
  if (mount && mount->is_drbd()) {
    mounted_minor = gnu_dev_minor(mount->device);
  }
  return choose_drbd_device(devices, mounted_minor, resource);
}

}  // namespace etcd_agent::host
