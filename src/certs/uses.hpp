// Which certificates a configuration puts to use, whoever issued them.
#pragma once

#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/host/account.hpp"

namespace etcd_agent::certs {

// A certificate and its key, and what is expected of them.
struct Use {
  std::string role;
  Path cert_file;
  Path key_file;
  Path ca_file;
  Path etcd_ca_file;  // etcd loads this one with them
  Strings names;
  Severity worst = Severity::fatal;

  [[nodiscard]] bool by_etcd() const { return worst == Severity::fatal; }
};

// The server's and the agent's.
[[nodiscard]] std::vector<Use> probe_uses(const config::Config& config);
[[nodiscard]] std::vector<Use> all_uses(const config::Config& config);

// The directory on the way, or the file itself, that keeps `account` from reading it.
[[nodiscard]] std::optional<Path> barrier_to(const Path& file, const host::Account& account);

}  // namespace etcd_agent::certs
