// Backups leave part of their disk free, since etcd or the system may share it.
#pragma once

#include <algorithm>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::backup {

inline std::uint64_t reserved_bytes(const DiskSpace& disk, std::uint64_t min_free) {
  return std::min(min_free, disk.total / 10);
}

inline Result<> check_free_space(const Path& directory, std::uint64_t min_free) {
  const auto disk = TRY(disk_space(directory));
  if (disk.free >= reserved_bytes(disk, min_free)) return {};
  return std::unexpected(
      Error{fmt::format("the backup disk is full: backups leave {} free (backup.min_free), and "
                        "less than that is left. Free some space or move backup.dir",
                        format_size(reserved_bytes(disk, min_free))),
            ENOSPC});
}

}  // namespace etcd_agent::backup
