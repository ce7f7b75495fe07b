// The operator's changes to a cluster. Each gives a sentence on what it did, and refuses what would lose
// quorum.
#pragma once

#include <functional>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/config/config.hpp"
#include "etcd_agent/policy/membership.hpp"

namespace etcd_agent::operations {

// Told what is about to happen, after the checks; a failure ends the command there.
using Consent = std::function<Result<>(const std::string&)>;

Result<policy::ClusterView> list_members(const config::Config& config);
[[nodiscard]] Json members_json(const policy::ClusterView& view);
// "leader, 3.5.30, 20 KiB, 0 behind".
[[nodiscard]] std::string describe_member(const policy::ClusterView& view, const policy::Member& member);

// An empty `peer_url` is the one in cluster.members.
Result<> add_member(const config::Config& config, const std::string& name, const std::string& peer_url,
                    const Consent& consent);
Result<> remove_member(const config::Config& config, const std::string& name, const Consent& consent);
Result<> replace_member(const config::Config& config, const std::string& name, const Consent& consent);
// An empty `name` is the follower that is furthest along.
Result<> move_leader(const config::Config& config, const std::string& name, const Consent& consent);

// Makes a new cluster of this member's data, after the quorum is lost for good. The others rejoin it.
Result<> recover_cluster(const config::Config& config, const Consent& consent);

}  // namespace etcd_agent::operations
