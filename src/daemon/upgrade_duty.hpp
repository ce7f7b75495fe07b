#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Notices when etcd.binary is of another minor version than the etcd that serves. It says so or, with consent
// in advance, runs `etcd-agent upgrade`.
std::unique_ptr<Duty> make_upgrade_duty(Agent& agent);

}  // namespace etcd_agent::daemon
