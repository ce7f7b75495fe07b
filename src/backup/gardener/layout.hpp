// Gardener's names: [PREFIX/](v2|v1/Backup-TIME)/(Full|Incr)-FIRST-LAST-TIME[.gz|.zlib|.Z][.final].
#pragma once

#include <optional>

#include "codecs.hpp"

namespace etcd_agent::backup::gardener {

struct ObjectName {
  Path prefix;
  bool full = false;
  std::int64_t first_revision = 0;
  std::int64_t last_revision = 0;
  Time time;
  Codec codec = Codec::plain;
};

// Nothing for any other name, such as that of an upload's chunk.
std::optional<ObjectName> parse_object_name(const Path& path);

}  // namespace etcd_agent::backup::gardener
