// Retention on the remote. It goes by the remote's own listing, so an emptied local repository deletes
// nothing.
#pragma once

#include "etcd_agent/offsite/mirror.hpp"
#include "plan.hpp"

namespace etcd_agent::offsite {

struct Pruning {
  const config::Config& config;
  const Remote& remote;
  const std::string& prefix;  // nothing outside it is deleted
  const Timelines& local;     // read after `stored` was listed
  Files stored;
  bool dry_run = false;
};

// Deletes a full snapshot only after a newer one of its database has been fetched back and found sound.
Result<> prune(Pruning job, Mirrored& outcome);

}  // namespace etcd_agent::offsite
