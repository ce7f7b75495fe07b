// An etcd with the site's own flags, TLS and user, but on spare loopback ports, so that no client finds it.
#pragma once

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::operations {

class StandIn {
 public:
  // Returns once it has passed check_settled. It is killed with this object.
  static Result<StandIn> start(const config::Config& config, const datadir::Binary& binary,
                               const Path& data_dir);

  client::Etcd& etcd() { return etcd_; }
  // In good order, so that the db holds everything in the WAL.
  Result<> stop();

 private:
  StandIn(host::CapturedChild child, config::Endpoint endpoint)
      : child_(std::move(child)), etcd_(std::move(endpoint)) {}

  host::CapturedChild child_;
  client::Etcd etcd_;
};

// Whether this etcd commits, and has made the data its own: the db on disk has the cluster version of
// `version`. A failure with EAGAIN may pass by itself.
Result<> check_settled(client::Etcd& etcd, const Path& data_dir, Version version);

}  // namespace etcd_agent::operations
