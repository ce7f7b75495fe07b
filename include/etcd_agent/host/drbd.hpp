// DRBD's state, for reports only: no start depends on it. 8.4 and 9 both describe it through
// `drbdsetup events2`, which asks the kernel and does not block on a suspended device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::host {

// States are DRBD's own words, such as "Connected" and "UpToDate".
struct DrbdPeer {
  std::string name;
  std::string connection;
  std::string role;
  std::string disk;
  std::string replication;
  bool tiebreaker = false;  // diskless on purpose
  std::uint64_t out_of_sync_bytes = 0;
  std::optional<double> resync_percent;  // set while a resync is under way or paused

  [[nodiscard]] bool is_connected() const { return connection == "Connected"; }
  bool operator==(const DrbdPeer&) const = default;
};

// One volume of a resource.
struct DrbdDevice {
  std::string resource;
  unsigned minor = 0;
  std::string role;
  std::string disk;
  bool suspended = false;
  bool quorum = true;
  std::vector<DrbdPeer> peers;

  [[nodiscard]] bool is_resyncing() const;
  // Why a Secondary could not, or should not, replace a Primary that died now; with the next step.
  [[nodiscard]] std::optional<std::string> obstacle_to_taking_over() const;
  // Whether losing any one host would lose no write.
  [[nodiscard]] bool is_redundant() const;
  // "etcd is Primary and UpToDate; peer is Secondary and Inconsistent, resync 12%".
  [[nodiscard]] std::string summary() const;
  bool operator==(const DrbdDevice&) const = default;
};

void to_json(Json& out, const DrbdDevice& device);

// drbdsetup loads the module if it is missing, and that is the HA manager's job. So ask this first.
[[nodiscard]] bool is_drbd_loaded();

// The command that prints the present state, and the one that prints a line for each change.
[[nodiscard]] Strings drbd_state_command();
[[nodiscard]] Strings drbd_changes_command();

Result<std::vector<DrbdDevice>> parse_drbd_state(std::string_view text);

// The device that holds etcd: the mounted one, else the named resource's, else the only likely one.
Result<DrbdDevice> choose_drbd_device(const std::vector<DrbdDevice>& devices,
                                      std::optional<unsigned> mounted_minor, std::string_view resource);
// The same, by what is mounted at `mount_point` now.
Result<DrbdDevice> drbd_device_for(const std::vector<DrbdDevice>& devices, const Path& mount_point,
                                   std::string_view resource);

}  // namespace etcd_agent::host
