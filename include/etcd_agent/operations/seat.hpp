// Before each start of a cluster's member: resume, found, join or wait.
#pragma once

#include "etcd_agent/config/config.hpp"
#include "etcd_agent/control/seat.hpp"

namespace etcd_agent::operations {

struct SeatRequest {
  bool may_found = false;
  bool thorough = false;
};

// Only for launch, which keeps operations away meanwhile. Data that the cluster cannot use is kept under
// another name.
Result<control::Seat> take_seat(const config::Config& config, const SeatRequest& request);

}  // namespace etcd_agent::operations
