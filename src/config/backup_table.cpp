#include "tables.hpp"

namespace etcd_agent::config {

void read_backup(Reader& in, Config& config) {
  Backup& backup = config.backup;
  in.read("backup.enabled", backup.enabled);
  in.read("backup.dir", backup.dir);
  reject_on_volume(in, config, "backup.dir", backup.dir);

  in.read("backup.durable_within", backup.durable_within, Duration(10ms));
  in.read("backup.auth_interval", backup.auth_interval, Duration(100ms));
  in.read("backup.catch_up_limit", backup.catch_up_limit);

  in.read("backup.full_interval", backup.full_interval, Duration(1s));
  in.read("backup.full_window", backup.full_window);
  in.read("backup.chain_revisions", backup.chain_revisions, 1);
  in.read("backup.chain_size", backup.chain_size);

  in.read("backup.keep", backup.keep, 1);
  in.read("backup.keep_hourly", backup.keep_hourly);
  in.read("backup.keep_daily", backup.keep_daily);
  in.read("backup.keep_weekly", backup.keep_weekly);
  in.read("backup.max_age", backup.max_age, Duration(1s));
  in.read("backup.max_size", backup.max_size);
  in.read("backup.min_free", backup.min_free);
  if (backup.chain_size < KiB) in.reject("backup.chain_size", "must be at least 1KiB");
  if (backup.max_size < KiB) in.reject("backup.max_size", "must be at least 1KiB");
}

}  // namespace etcd_agent::config
