// What this host remembers off the volume, so that it can tell when the volume is not what it was.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/datadir/manifest.hpp"

namespace etcd_agent::datadir {

struct HostMemory {
  std::optional<Identity> database;  // the last that served here
  std::uint64_t raft_index = 0;      // that it had applied at some time: a WAL that ends sooner is not whole
  Path data_dir;
  std::optional<Version> data_version;
  std::vector<Path> binaries;  // that have served here, with links resolved
  bool met_cluster = false;    // while it had no data, it heard of members that had served
};

Result<HostMemory> read_memory(const Path& state_dir);
// Reads, changes and, if that made a difference, writes it, under a lock.
Result<> update_memory(const Path& state_dir, const std::function<void(HostMemory&)>& change);

// Notes, in the manifest and here, that `binary` has served the volume's database.
Result<> note_served(const Path& state_dir, const Path& base_dir, const Binary& binary);

}  // namespace etcd_agent::datadir
