#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

// Plays systemd's part: runs launch as a child whenever etcd is wanted, and the unit's hooks around it.
Result<std::unique_ptr<Duty>> make_process_runner(Agent& agent);

}  // namespace etcd_agent::daemon
