// The [backup] table. docs/backup.md describes each key.
#pragma once

#include <optional>

#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::config {

struct Backup {
  bool enabled = true;
  Path dir = "/var/backups/etcd-agent";

  Duration durable_within = 1s;
  Duration auth_interval = 30s;
  int catch_up_limit = 100'000;  // revisions

  Duration full_interval = 6h;
  std::optional<DailyWindow> full_window;
  int chain_revisions = 500'000;
  std::uint64_t chain_size = 512 * MiB;

  int keep = 12;
  int keep_hourly = 0;
  int keep_daily = 0;
  int keep_weekly = 0;
  std::optional<Duration> max_age;
  std::uint64_t max_size = 8 * GiB;
  std::uint64_t min_free = 512 * MiB;

  bool operator==(const Backup&) const = default;
};

}  // namespace etcd_agent::config
