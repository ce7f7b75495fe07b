#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Keeps DRBD's role, disk, connection and resync in `status`, and their changes in `events`.
std::unique_ptr<Duty> make_drbd_duty(Agent& agent);

}  // namespace etcd_agent::daemon
