#include "etcd_agent/cluster/changes.hpp"

#include <thread>

#include "etcd_agent/base/log.hpp"

namespace etcd_agent::cluster {
namespace {

using policy::ClusterView;

constexpr Duration time_for_a_change = 10s;
constexpr std::int64_t turn_lease = 0x6574'6364'6167'6e74;  // "etcdagnt"
// It need only outlast the race: a member that is away for longer fails the others' health check.
constexpr std::chrono::seconds turn_ttl = 30s;
// Every member looks unhealthy while the lead changes hands, which is just when another has its turn.
constexpr Duration time_for_an_election = 3s;

Result<client::Etcd*> leader_in(Contacts& contacts, const ClusterView& view) {
  if (view.leader() == nullptr) {
    return fail("the cluster has no leader");
  }
  return &contacts.client_port(*view.leader());
}

Result<> hand_over_in(Contacts& contacts, const ClusterView& view) {
  const policy::Member* successor = policy::best_successor(view);
  const bool leads = view.leader() != nullptr && view.leader()->name == contacts.config().etcd.name;
  return leads && successor != nullptr ? move_leader(contacts, view, successor->id) : Result<>();
}

Result<> claim_turn(Contacts& contacts, const ClusterView& view, const policy::Member& own) {
  if (const auto objection = policy::objection_to_absence(view, own)) {
    return fail("{}", *objection);
  }
  const auto granted = TRY(leader_in(contacts, view))->grant_lease(turn_lease, turn_ttl, time_for_a_change);
  // At its quota etcd grants no lease, and a defragmentation is the cure.
  if (!granted && granted.error().message.contains("space exceeded")) {
    return {};
  }
  return TRY(granted) ? Result<>() : fail("another member has its turn");
}

}  // namespace

Result<> add_learner(Contacts& contacts, const ClusterView& view, const std::string& peer_url) {
  return TRY(leader_in(contacts, view))->add_learner(peer_url, time_for_a_change);
}

Result<> remove_member(Contacts& contacts, const ClusterView& view, std::uint64_t id) {
  return TRY(leader_in(contacts, view))->remove_member(id, time_for_a_change);
}

Result<> promote(Contacts& contacts, const ClusterView& view, std::uint64_t id) {
  return TRY(leader_in(contacts, view))->promote_member(id, time_for_a_change);
}

Result<> change_peer_url(Contacts& contacts, const ClusterView& view, std::uint64_t id,
                         const std::string& peer_url) {
  return TRY(leader_in(contacts, view))->change_peer_url(id, peer_url, time_for_a_change);
}

Result<> move_leader(Contacts& contacts, const ClusterView& view, std::uint64_t to) {
  return TRY(leader_in(contacts, view))->move_leader(to, time_for_a_change);
}

Result<> hand_over(const config::Config& config) {
  Contacts contacts(config);
  const policy::Member own{.name = config.etcd.name,
                           .peer_url = config.etcd.advertise_peer_urls.front().text()};
  client::Etcd& etcd = contacts.client_port(own);
  const client::Status status = TRY(etcd.status(500ms));
  if (status.leader != status.member_id) {
    return {};
  }
  return hand_over_in(contacts, TRY(survey_as_leader(contacts, etcd, status, 400ms)));
}

Result<Turn> Turn::take(const config::Config& config, Duration patience) {
  const Instant deadline = now() + patience;
  Instant counted_until = now();
  Contacts contacts(config);
  // The leader asks later than its followers, so that they go first when all ask at once.
  for (bool has_deferred = false; config.cluster.has_several(); std::this_thread::sleep_for(200ms)) {
    const Instant asked_at = now();
    const ClusterView view = survey(contacts, 3s);
    const policy::Member* own = view.find_named(config.etcd.name);
    const bool counts = own != nullptr && view.is_healthy(*own);
    // The cluster loses nothing by the absence of a member that is of no use to it.
    if (view.members.size() == 1 || (!counts && asked_at >= counted_until + time_for_an_election)) {
      break;
    }
    if (!counts) {
      continue;
    }
    counted_until = now();
    if (own == view.leader() && !std::exchange(has_deferred, true)) {
      continue;
    }
    const Instant asked = now();
    const auto claimed = claim_turn(contacts, view, *own);
    if (claimed) {
      Turn turn(config, asked + turn_ttl);
      log::if_failed(hand_over_in(contacts, view));
      return turn;
    }
    if (now() >= deadline) {
      return fail("this member cannot be spared now: {}", claimed.error().message);
    }
    has_deferred = false;
  }
  return Turn(config, {});
}

Turn::~Turn() {
  // After it has expired, the lease may be another member's.
  if (now() < expires_) {
    std::ignore = client::Etcd(config_.endpoint()).revoke_lease(turn_lease, 3s);
  }
}

}  // namespace etcd_agent::cluster
