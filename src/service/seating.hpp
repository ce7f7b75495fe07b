#pragma once

#include "preparation.hpp"

namespace etcd_agent::service {

struct Seat {
  std::string wait;
  std::string initial_cluster;
  std::uint64_t cluster_id = 0;
};

// This program cannot ask the other members, so etcd-agent does.
Result<Seat> take_seat(const config::Config& config, const Occasion& occasion);

}  // namespace etcd_agent::service
