#pragma once

#include "etcd_agent/control/seat.hpp"
#include "preparation.hpp"

namespace etcd_agent::service {

// This program cannot ask the other members, so etcd-agent does.
Result<control::Seat> take_seat(const config::Config& config, const Occasion& occasion);

}  // namespace etcd_agent::service
