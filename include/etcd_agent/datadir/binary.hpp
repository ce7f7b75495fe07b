// etcd's programs on this host.
#pragma once

#include <optional>

#include "etcd_agent/base/version.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::datadir {

struct Binary {
  Path path;  // with links resolved
  Version version;
};

Result<Version> ask_version(const Path& path);
// Runs it once, and remembers the answer in `state_dir` until the file changes.
Result<Binary> inspect_binary(const Path& path, const Path& state_dir);

// The binary that may serve data of `data_version` (empty for new data): never one of another series.
Result<Binary> choose_binary(const config::Config& config, std::optional<Version> data_version);

// Has the binary itself parse the flags, without starting.
Result<> check_flags(const config::Config& config, const Binary& binary, const Strings& flags);

}  // namespace etcd_agent::datadir
