// Changes of membership and leadership. Each goes to the leader in `view`, and is not retried.
#pragma once

#include "etcd_agent/cluster/survey.hpp"

namespace etcd_agent::cluster {

Result<> add_learner(Contacts& contacts, const policy::ClusterView& view, const std::string& peer_url);
Result<> remove_member(Contacts& contacts, const policy::ClusterView& view, std::uint64_t id);
// Fails until the learner has caught up.
Result<> promote(Contacts& contacts, const policy::ClusterView& view, std::uint64_t id);
Result<> change_peer_url(Contacts& contacts, const policy::ClusterView& view, std::uint64_t id,
                         const std::string& peer_url);
Result<> move_leader(Contacts& contacts, const policy::ClusterView& view, std::uint64_t to);

// If this host's member leads, makes another the leader.
Result<> hand_over(const config::Config& config);

// The right to be the one member that is away. It is a lease with a fixed ID, so it writes no key.
class Turn {
 public:
  // Waits until the others are healthy and no other has the turn, and hands over the leadership. A lone
  // member, and one that is not healthy itself, have nothing to wait for.
  static Result<Turn> take(const config::Config& config, Duration patience);
  Turn(Turn&& other) noexcept : config_(other.config_), expires_(std::exchange(other.expires_, {})) {}
  Turn& operator=(Turn&&) = delete;
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  Turn(const config::Config& config, Instant expires) : config_(config), expires_(expires) {}

  const config::Config& config_;
  Instant expires_;
};

}  // namespace etcd_agent::cluster
