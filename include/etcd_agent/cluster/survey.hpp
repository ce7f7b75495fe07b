// What the members say of their cluster. The agents have no protocol of their own: all of it is etcd's.
#pragma once

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/config/config.hpp"
#include "etcd_agent/policy/membership.hpp"

namespace etcd_agent::cluster {

// Asks every member at once, each for at most twice `timeout`. Where two clusters answer, it describes the
// later.
[[nodiscard]] policy::ClusterView survey(const config::Config& config, Duration timeout = 1s,
                                         const client::Cancellation* cancellation = nullptr);

// With this host's credentials.
[[nodiscard]] client::Etcd connect_to(const config::Config& config, const policy::Member& member,
                                      const client::Cancellation* cancellation = nullptr);

// The ID that etcd gives a cluster founded from the configured table.
[[nodiscard]] std::uint64_t founding_id(const config::Config& config);

}  // namespace etcd_agent::cluster
