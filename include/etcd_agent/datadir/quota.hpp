// The quota that etcd gets when none is configured.
#pragma once

#include <cstdint>
#include <optional>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::datadir {

// For flags::Circumstances. It goes by the volume's size, not its free space, so every start agrees. Empty if
// the volume is not there. Touches the volume.
[[nodiscard]] std::optional<std::uint64_t> default_quota(const config::Config& config, const Path& data_dir);

}  // namespace etcd_agent::datadir
