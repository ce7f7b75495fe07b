// How a cluster's member starts: the answer that `etcd-agent member seat` gives to launch.
#pragma once

#include <cstdint>
#include <string>

#include "etcd_agent/base/json_fwd.hpp"

namespace etcd_agent::control {

struct Seat {
  std::string wait;             // why it may not start yet
  std::string initial_cluster;  // set if it joins
  std::uint64_t cluster_id = 0;
};
void to_json(Json& out, const Seat& seat);
void from_json(const Json& in, Seat& seat);

}  // namespace etcd_agent::control
