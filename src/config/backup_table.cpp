#include "tables.hpp"

namespace etcd_agent::config {

void read_backup(Reader& in, Config& config) {
  in.read("backup.dir", config.backup.dir);
  reject_on_volume(in, config, "backup.dir", config.backup.dir);
}

}  // namespace etcd_agent::config
