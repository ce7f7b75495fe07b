// The manifest on the volume: which directory is live, whose data it is, and what was being done to it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/version.hpp"

namespace etcd_agent::datadir {

// etcd's own IDs will not do: an empty directory gets the same ones.
struct Identity {
  std::string uuid;
  int generation = 1;  // each restore raises it

  bool operator==(const Identity&) const = default;
};
[[nodiscard]] Identity new_identity();
void to_json(Json& out, const Identity& identity);
void from_json(const Json& in, Identity& identity);

// An operation that has begun to change the data. `etcd-agent recover` finishes or undoes it.
struct Intent {
  std::string kind;
  std::map<std::string, std::string> details;
  WallTime began{};
};

struct Manifest {
  Path live;  // relative to the volume
  Identity identity;
  bool created = true;  // false from `init` until etcd first serves
  std::optional<Version> etcd_version;
  std::int64_t backed_up_revision = 0;
  std::optional<Intent> intent;
  bool member = false;  // of a cluster of several, so it may never begin alone
  // What the others have said of this data, for when none of them answers. Each is an ID in the data, or 0.
  std::uint64_t rival_cluster = 0;   // they have founded that cluster again without it
  std::uint64_t removed_member = 0;  // they have removed that member
};

[[nodiscard]] Path manifest_path(const Path& base_dir);
Result<std::optional<Manifest>> read_manifest(const Path& base_dir);
// For a first manifest. Use update_manifest for one that exists.
Result<> write_manifest(const Path& base_dir, const Manifest& manifest);
// Reads, changes and, if that made a difference, writes it, under a lock.
Result<Manifest> update_manifest(const Path& base_dir, const std::function<void(Manifest&)>& change);

}  // namespace etcd_agent::datadir
