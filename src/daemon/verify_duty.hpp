#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Runs `verify` and `backup drill` on their schedules, one at a time and at idle priority.
std::unique_ptr<Duty> make_verify_duty(Agent& agent);

}  // namespace etcd_agent::daemon
