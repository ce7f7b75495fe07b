// The releases of etcd that this host has besides etcd.binary. choose_binary picks from them.
#pragma once

#include <vector>

#include "etcd_agent/datadir/binary.hpp"

namespace etcd_agent::datadir {

// etcd.binary, those in upgrade.binaries, and those that have served here; newest first. One that does not
// run is left out.
[[nodiscard]] std::vector<Binary> available_binaries(const config::Config& config);

// Keeps a binary that has served, one for each series, so that it outlives its package.
Result<> keep_binary(const config::Config& config, const Binary& binary);

}  // namespace etcd_agent::datadir
