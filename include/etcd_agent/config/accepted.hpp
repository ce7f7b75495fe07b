// The last configuration that passed every check. Starts read this copy, never a half-edited file.
#pragma once

#include <map>
#include <string>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::config {

Result<> accept(const Config& config);
Result<Config> load_accepted(const Path& state_dir);
// Whether the files now say something else.
[[nodiscard]] bool is_edited(const Config& accepted);
// The accepted agent.pid_file, for stop and the unit's hooks, which read no configuration.
[[nodiscard]] bool wants_pid_file(const Path& state_dir);
Result<> forget_accepted(const Path& state_dir);

// A digest of each setting that etcd takes up only when it starts.
using StartSettings = std::map<std::string, std::string>;
[[nodiscard]] StartSettings start_settings(const Config& config);
[[nodiscard]] Strings changed_keys(const StartSettings& before, const StartSettings& after);

}  // namespace etcd_agent::config
