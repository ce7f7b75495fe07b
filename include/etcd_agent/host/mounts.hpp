// The mount table, read without touching any mount point.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::host {

struct Mount {
  std::string source;
  std::string filesystem;
  dev_t device = 0;
  bool read_only = false;

  [[nodiscard]] bool is_drbd() const;
};

// What is mounted exactly at `mount_point`.
Result<std::optional<Mount>> find_mount(const Path& mount_point);

// The kernel marks a DRBD Secondary's device read-only.
[[nodiscard]] bool is_device_read_only(dev_t device);

}  // namespace etcd_agent::host
