#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Tells whoever provisions this host, once, that etcd serves, or that it has failed for good.
std::unique_ptr<Duty> make_ready_duty(Agent& agent);

}  // namespace etcd_agent::daemon
