// Raft snapshots: the .snap files, which hold the membership and the v2 store but none of the keys.
#pragma once

#include <string>
#include <vector>

#include "etcd_agent/store/wal.hpp"

namespace etcd_agent::store {

struct SnapFile {
  Path path;
  RaftPosition position;  // going by its name
};
// Newest first; empty for a missing directory.
Result<std::vector<SnapFile>> list_snaps(const Path& directory);

struct Snap {
  RaftPosition position;
  std::vector<std::uint64_t> voters;
  std::string v2_store;  // JSON
};
Result<Snap> read_snap(const Path& path);
Result<> write_snap(const Path& directory, const Snap& snap, Durability durability);

}  // namespace etcd_agent::store
