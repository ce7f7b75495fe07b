#include "etcd_agent/control/seat.hpp"

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::control {

void to_json(Json& out, const Seat& seat) {
  out = {{"wait", seat.wait}, {"initial_cluster", seat.initial_cluster}, {"cluster_id", seat.cluster_id}};
}

void from_json(const Json& in, Seat& seat) {
  in.at("wait").get_to(seat.wait);
  in.at("initial_cluster").get_to(seat.initial_cluster);
  in.at("cluster_id").get_to(seat.cluster_id);
}

}  // namespace etcd_agent::control
