// The certificates that the agent keeps in tls.dir, and when each is due.
#pragma once

#include "authority.hpp"
#include "etcd_agent/host/account.hpp"

namespace etcd_agent::certs {

struct Leaf {
  std::string role;  // server, peer, agent or client
  Path cert_file;
  Path key_file;
  Subject required;  // names that the configuration calls for; a new certificate has this host's own too

  [[nodiscard]] bool for_etcd() const { return role == "server" || role == "peer"; }
  [[nodiscard]] Subject subject(const config::Config& config) const;
};

[[nodiscard]] std::vector<Leaf> leaves_of(const config::Config& config);
// Whether etcd or the agent connects with any of them.
[[nodiscard]] bool uses_leaves(const config::Config& config);

// Empty if it is not the agent's to renew, or if a new one would be no better.
[[nodiscard]] std::optional<WallTime> renewal_time(const config::Config& config, const Leaf& leaf,
                                                   const std::optional<Authority>& authority,
                                                   WallTime present);

// Empty where etcd runs as the agent's own user.
Result<std::optional<host::Account>> etcd_account(const config::Config& config);

}  // namespace etcd_agent::certs
