#include "etcd_agent/datadir/quota.hpp"

#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/policy/space.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::datadir {

std::optional<std::uint64_t> default_quota(const config::Config& config, const Path& data_dir) {
  if (!check_volume(config.data)) {
    return std::nullopt;
  }
  const auto disk = disk_space(config.data.base_dir);
  if (!disk || disk->total == 0) {
    return std::nullopt;
  }
  std::error_code missing;
  const std::uint64_t db_size = std::filesystem::file_size(store::db_file(data_dir), missing);
  return policy::default_quota(disk->total, missing ? 0 : db_size);
}

}  // namespace etcd_agent::datadir
