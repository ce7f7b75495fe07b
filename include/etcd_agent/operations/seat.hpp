// Before each start of a cluster's member: resume, found, join or wait.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

struct Seat {
  std::string wait;             // why it may not start yet
  std::string initial_cluster;  // set if it joins
  std::uint64_t cluster_id = 0;
};

struct SeatRequest {
  bool may_found = false;
  bool thorough = false;
};

// Only for launch, which keeps operations away meanwhile. Data that the cluster cannot use is kept under
// another name.
Result<Seat> take_seat(const config::Config& config, const SeatRequest& request);

}  // namespace etcd_agent::operations
