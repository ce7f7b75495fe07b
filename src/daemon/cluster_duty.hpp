#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

std::unique_ptr<Duty> make_cluster_duty(Agent& agent);

}  // namespace etcd_agent::daemon
