#pragma once

#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::doctor {

// The chains in a repository, or none if it cannot be listed soon: its disk or server may have gone.
[[nodiscard]] std::vector<backup::Chain> chains_if_at_hand(const Path& repository);

}  // namespace etcd_agent::doctor
