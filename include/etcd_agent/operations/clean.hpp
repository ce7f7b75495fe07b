// Removing what platform upgrades, restores and rollbacks leave on the volume.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

struct Leftover {
  Path path;
  std::string what;
  std::uint64_t bytes = 0;
  std::string stays_because;    // empty: it may go
  bool parent_is_free = false;  // no link leads to the directory that holds it
};

// Only what the agent recognises; anything else on the volume is not listed. Changes nothing.
Result<std::vector<Leftover>> find_leftovers(const config::Config& config, Duration older_than);
// Looks again under the operation's lock, and removes those of `agreed` that may still go.
Result<> remove_leftovers(const config::Config& config, const std::vector<Leftover>& agreed,
                          Duration older_than);

}  // namespace etcd_agent::operations
