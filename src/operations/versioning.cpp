#include "versioning.hpp"

#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/control/runtime.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {

std::string upgrade_pin(Version series) { return std::string(upgrade_pin_prefix) + series.series_text(); }

std::optional<control::Started> serving_etcd(const config::Config& config) {
  const control::Records records = control::Runtime(config.site).read();
  return records.serving() ? records.launch.started : std::nullopt;
}

Result<LiveData> find_live_data(const config::Config& config) {
  TRY(datadir::check_volume(config.data));
  const datadir::Location location = TRY(datadir::locate(config));
  const auto serving = serving_etcd(config);
  const auto version = serving ? serving->version : TRY(datadir::data_version(location));
  if (!version) {
    return fail("{} holds no database of a known version. See `etcd-agent verify`", location.data_dir);
  }
  return LiveData{.location = location, .version = *version, .serving = serving.has_value()};
}

Result<> hold_back(const config::Config& config, const datadir::Identity& identity, Version target) {
  return datadir::update_upgrade_history(
      config.data.base_dir, identity, [&](datadir::UpgradeHistory& history) { history.held_back = target; });
}

Result<> check_member_count(std::size_t members) {
  if (members > 1) {
    return fail("this is one member of {}, and the agent changes the minor version of a lone member only",
                members);
  }
  return {};
}

Result<> check_room_for_copies(const Path& data_dir, int copies, std::string_view purpose) {
  constexpr std::uint64_t new_wal = 128 * MiB;
  std::error_code missing;
  const std::uint64_t size = std::filesystem::file_size(store::db_file(data_dir), missing);
  return backup::require_space(data_dir, (missing ? 0 : size * copies) + new_wal, 0, purpose);
}

std::string describe_v2_keys(const Strings& keys) {
  const std::size_t shown = std::min<std::size_t>(keys.size(), 3);
  return fmt::format("the v2 store has {} ({}{})", count_of(std::ssize(keys), "key"),
                     one_line(join(std::span(keys).first(shown), ", ")), shown < keys.size() ? ", ..." : "");
}

}  // namespace etcd_agent::operations
