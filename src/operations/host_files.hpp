// The text of the host files.
#pragma once

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

struct HostFile {
  Path path;
  std::string text;
  mode_t mode = 0644;
};

// In the first lines of each file that install writes.
inline constexpr std::string_view host_file_mark = "Written by etcd-agent install";

[[nodiscard]] HostFile override_file(const config::Config& config);
[[nodiscard]] HostFile init_script(const config::Site& site);
[[nodiscard]] HostFile base_unit(const config::Site& site);

// What serves `data_dir` once the agent is gone.
[[nodiscard]] Path plain_drop_in_path(const config::Site& site);
[[nodiscard]] HostFile plain_drop_in(const config::Config& config, const Path& data_dir,
                                     const Strings& command);

}  // namespace etcd_agent::operations
