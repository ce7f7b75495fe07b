// What the members say of their cluster. The agents have no protocol of their own: all of it is etcd's.
#pragma once

#include "etcd_agent/cluster/contacts.hpp"

namespace etcd_agent::cluster {

// Asks every member at once, each for at most twice `timeout`. Where two clusters answer, it describes the
// later.
[[nodiscard]] policy::ClusterView survey(Contacts& contacts, Duration timeout);
// The same, for one who asks once.
[[nodiscard]] policy::ClusterView survey(const config::Config& config, Duration timeout = 1s,
                                         const client::Cancellation* cancellation = nullptr);

// For a leader, whose own list is the right one. It asks only the client ports, and so spares the members the
// TLS handshakes of their peer ports.
Result<policy::ClusterView> survey_as_leader(Contacts& contacts, client::Etcd& own,
                                             const client::Status& own_status, Duration timeout);

// These two need no leader, and work on a member that has had no quorum since it started.

// It costs that member a pass over its keys.
Result<std::int64_t> revision_of(Contacts& contacts, const policy::Member& member);
// Whether a member knows `id` to have been removed. That its list lacks the ID may only mean that it is
// behind.
[[nodiscard]] bool is_known_removed(Contacts& contacts, const policy::ClusterView& view, std::uint64_t id);

}  // namespace etcd_agent::cluster
