#pragma once

#include <string>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::config {

// Where the agent keeps its things on this host: all that stop and status need to know.
struct Site {
  Path state_dir = "/var/lib/etcd-agent";
  Path runtime_dir = "/run/etcd-agent";
  std::string etcd_unit = "etcd.service";
  std::string agent_unit = "etcd-agent.service";
  Path init_script = "/etc/init.d/etcd";
  Path pid_file = "/run/etcd.pid";

  bool operator==(const Site&) const = default;
};

}  // namespace etcd_agent::config
