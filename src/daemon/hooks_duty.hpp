#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Tells each hook of each change of state, in order. No hook waits for another, and nothing waits for a hook.
std::unique_ptr<Duty> make_hooks_duty(Agent& agent);

}  // namespace etcd_agent::daemon
