#include "etcd_agent/cluster/changes.hpp"

#include <protozero/pbf_writer.hpp>
#include <thread>

#include "etcd_agent/base/log.hpp"

namespace etcd_agent::cluster {
namespace {

using policy::ClusterView;

constexpr Duration time_for_a_change = 10s;
constexpr std::uint64_t turn_lease = 0x6574'6364'6167'6e74;  // "etcdagnt"
// It need only outlast the race: a member that is away for longer fails the others' health check.
constexpr std::chrono::seconds turn_ttl = 30s;
// Every member looks unhealthy while the lead changes hands, which is just when another has its turn.
constexpr Duration time_for_an_election = 3s;

std::string numbered(std::initializer_list<std::uint64_t> numbers) {
  std::string message;
  protozero::pbf_writer writer(message);
  protozero::pbf_tag_type tag = 0;
  for (const std::uint64_t number : numbers) {
    writer.add_uint64(++tag, number);
  }
  return message;
}

Result<> tell_leader(const config::Config& config, const ClusterView& view, std::string_view method,
                     const std::string& request) {
  if (view.leader() == nullptr) {
    return fail("the cluster has no leader");
  }
  TRY(connect_to(config, *view.leader()).call(method, request, time_for_a_change));
  return {};
}

Result<> hand_over_in(const config::Config& config, const ClusterView& view) {
  const policy::Member* successor = policy::best_successor(view);
  const bool leads = view.leader() != nullptr && view.leader()->name == config.etcd.name;
  return leads && successor != nullptr ? move_leader(config, view, successor->id) : Result<>();
}

// Why not, if the turn could not be had.
std::optional<std::string> claim_turn(const config::Config& config, const ClusterView& view) {
  const auto granted =
      tell_leader(config, view, "Lease/LeaseGrant", numbered({turn_ttl.count(), turn_lease}));
  // At its quota etcd grants no lease, and a defragmentation is the cure.
  if (granted || granted.error().message.contains("space exceeded")) {
    return std::nullopt;
  }
  return granted.error().message.contains("already exists") ? "another member has its turn"
                                                            : granted.error().message;
}

}  // namespace

Result<> add_learner(const config::Config& config, const ClusterView& view, const std::string& peer_url) {
  std::string request;
  protozero::pbf_writer writer(request);
  writer.add_string(1, peer_url);
  writer.add_bool(2, true);
  return tell_leader(config, view, "Cluster/MemberAdd", request);
}

Result<> remove_member(const config::Config& config, const ClusterView& view, std::uint64_t id) {
  return tell_leader(config, view, "Cluster/MemberRemove", numbered({id}));
}

Result<> promote(const config::Config& config, const ClusterView& view, std::uint64_t id) {
  return tell_leader(config, view, "Cluster/MemberPromote", numbered({id}));
}

Result<> change_peer_url(const config::Config& config, const ClusterView& view, std::uint64_t id,
                         const std::string& peer_url) {
  std::string request = numbered({id});
  protozero::pbf_writer(request).add_string(2, peer_url);
  return tell_leader(config, view, "Cluster/MemberUpdate", request);
}

Result<> move_leader(const config::Config& config, const ClusterView& view, std::uint64_t to) {
  return tell_leader(config, view, "Maintenance/MoveLeader", numbered({to}));
}

Result<> hand_over(const config::Config& config) {
  const client::Status own = TRY(client::Etcd(config.endpoint()).status(500ms));
  return own.leader == own.member_id ? hand_over_in(config, survey(config, 400ms)) : Result<>();
}

Result<Turn> Turn::take(const config::Config& config, Duration patience) {
  const Instant deadline = now() + patience;
  Instant counted_until = now();
  // The leader asks later than its followers, so that they go first when all ask at once.
  for (bool has_deferred = false; config.cluster.has_several(); std::this_thread::sleep_for(200ms)) {
    const Instant asked_at = now();
    const ClusterView view = survey(config, 3s);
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
    const auto unhealthy = policy::objection_to_absence(view, *own);
    const auto objection = unhealthy ? unhealthy : claim_turn(config, view);
    if (!objection) {
      Turn turn(config, asked + turn_ttl);
      log::if_failed(hand_over_in(config, view));
      return turn;
    }
    if (now() >= deadline) {
      return fail("this member cannot be spared now: {}", *objection);
    }
    has_deferred = false;
  }
  return Turn(config, {});
}

Turn::~Turn() {
  // After it has expired, the lease may be another member's.
  if (now() < expires_) {
    std::ignore = client::Etcd(config_.endpoint()).call("Lease/LeaseRevoke", numbered({turn_lease}), 3s);
  }
}

}  // namespace etcd_agent::cluster
