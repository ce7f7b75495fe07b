// The [space] and [upgrade] tables. docs/space.md and docs/upgrades.md describe each key.
#pragma once

#include <optional>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::config {

struct Space {
  Duration check_interval = 1min;
  int warn_percent = 80;
  bool clear_nospace = true;

  bool defrag = true;
  std::uint64_t min_waste = 100 * MiB;
  int min_waste_percent = 50;
  Duration defrag_interval = 1h;
  std::optional<DailyWindow> defrag_window;
};

struct Upgrade {
  Strings binaries{"/usr/local/etcd"};  // programs, directories and patterns
  bool keep_binaries = true;
  bool automatic = false;
  Duration keep_backup_for = 7 * 24h;

  bool operator==(const Upgrade&) const = default;
};

}  // namespace etcd_agent::config
