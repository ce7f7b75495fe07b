#include "tables.hpp"

namespace etcd_agent::config {

void read_upkeep(Reader& in, Config& config) {
  Space& space = config.space;
  in.read("space.check_interval", space.check_interval, Duration(100ms));
  in.read("space.warn_percent", space.warn_percent, 1, 100);
  in.read("space.clear_nospace", space.clear_nospace);
  in.read("space.defrag", space.defrag);
  in.read("space.min_waste", space.min_waste);
  in.read("space.min_waste_percent", space.min_waste_percent, 1, 100);
  in.read("space.defrag_interval", space.defrag_interval, Duration(1s));
  in.read("space.defrag_window", space.defrag_window);

  Upgrade& upgrade = config.upgrade;
  in.read("upgrade.binaries", upgrade.binaries);
  in.read("upgrade.keep_binaries", upgrade.keep_binaries);
  in.read("upgrade.automatic", upgrade.automatic);
  in.read("upgrade.keep_backup_for", upgrade.keep_backup_for);
  for (const std::string& place : upgrade.binaries) {
    if (!place.starts_with('/')) {
      in.reject("upgrade.binaries", fmt::format("\"{}\" must be an absolute path", one_line(place)));
    }
  }
}

}  // namespace etcd_agent::config
