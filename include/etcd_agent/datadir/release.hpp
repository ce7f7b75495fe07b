// The platform's releases share one data directory: each new one gets a link, never a copy.
#pragma once

#include <optional>
#include <string>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::datadir {

// Makes <software_version>/<name>.etcd lead to `live`, for tools that go by that path. The agent itself goes
// by the manifest, so a failure need not stop a start. It fails if other data is there, and leaves that
// alone. Gives the link, if it had to make one.
Result<std::optional<Path>> link_release(const config::Config& config, const Path& live);

}  // namespace etcd_agent::datadir
