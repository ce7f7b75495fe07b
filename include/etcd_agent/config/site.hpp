#pragma once

#include <cstdint>
#include <string>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::config {

enum class Runner : std::uint8_t { systemd, process };

// Where the agent keeps its things on this host: all that stop and status need to know.
struct Site {
  std::string instance;  // empty for the main one
  Runner runner = Runner::systemd;
  Path state_dir = "/var/lib/etcd-agent";
  Path runtime_dir = "/run/etcd-agent";
  std::string etcd_unit = "etcd.service";
  std::string agent_unit = "etcd-agent.service";
  Path init_script = "/etc/init.d/etcd";
  Path pid_file = "/run/etcd.pid";

  bool operator==(const Site&) const = default;
  [[nodiscard]] bool under_systemd() const { return runner == Runner::systemd; }
};

// As much of the site as a configuration gives, however broken it is otherwise.
[[nodiscard]] Site salvage_site(const Path& file, const std::string& instance = "");

// An instance's defaults, and its configuration file under the main one's directory.
[[nodiscard]] Site site_of(const std::string& instance);
[[nodiscard]] Path file_of(const std::string& instance, const Path& directory = "/etc/etcd-agent");
Result<> check_instance_name(const std::string& instance);

}  // namespace etcd_agent::config
