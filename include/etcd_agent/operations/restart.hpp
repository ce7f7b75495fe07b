// A planned restart, through the HA manager if it wants to be asked.
#pragma once

#include "etcd_agent/control/runtime.hpp"

namespace etcd_agent::operations {

// A planned restart. It goes through restart.command if there is one, so that the HA manager counts no
// failure.
Result<> restart(const control::Runtime& runtime, Instant deadline);

}  // namespace etcd_agent::operations
