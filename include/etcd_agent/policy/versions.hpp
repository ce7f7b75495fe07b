// etcd's rules for going from one minor version to the next.
#pragma once

#include <span>
#include <vector>

#include "etcd_agent/base/version.hpp"

namespace etcd_agent::policy {

// The oldest release that must have served the data before the next series may.
[[nodiscard]] Version least_to_leave(Version series);

// The releases to run in turn, ending with `target`. `current` is the one that served the data last. A series
// on the way is crossed with its newest release in `available`, and so is the current one if it is too old to
// leave.
Result<std::vector<Version>> upgrade_path(Version current, Version target,
                                          std::span<const Version> available);

// From 3.6 on, etcd does not start on data with keys in the v2 store.
[[nodiscard]] inline bool keeps_v2_store(Version version) { return version < Version{3, 6, 0}; }

}  // namespace etcd_agent::policy
