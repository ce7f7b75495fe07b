// The [verify] and [repair] tables. docs/restore.md describes each key.
#pragma once

#include "etcd_agent/base/time.hpp"

namespace etcd_agent::config {

// An interval of zero turns that check off.
struct Verify {
  Duration interval = 24h;
  Duration drill_interval = 24h;
};

struct Repair {
  bool allow_loss = false;
};

}  // namespace etcd_agent::config
