#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Reports on the certificates and renews the agent's own, whether or not etcd runs here.
std::unique_ptr<Duty> make_certs_duty(Agent& agent);

}  // namespace etcd_agent::daemon
