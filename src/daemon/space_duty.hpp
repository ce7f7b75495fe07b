#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Watches quota, waste and free disk, and runs `etcd-agent defrag` when policy/space says so.
std::unique_ptr<Duty> make_space_duty(Agent& agent);

}  // namespace etcd_agent::daemon
