#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

std::unique_ptr<Duty> make_http_duty(Agent& agent);
std::unique_ptr<Duty> make_textfile_duty(Agent& agent);

}  // namespace etcd_agent::daemon
