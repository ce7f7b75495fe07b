#include "etcd_agent/policy/membership.hpp"

#include <functional>

namespace etcd_agent::policy {
namespace {

// No hash of a founding table is likely to begin with these 20 bits; the other 44 hold milliseconds.
constexpr unsigned time_bits = 44;
constexpr std::uint64_t successor_mark = 0xEA6E7;
// Entries; a member further behind than this may need a snapshot.
constexpr std::uint64_t healthy_lag = 5000;

bool is_successor(std::uint64_t cluster) { return cluster >> time_bits == successor_mark; }

const Member* find_member(const ClusterView& view, const std::function<bool(const Member&)>& matches) {
  const auto found = std::ranges::find_if(view.members, matches);
  return found == view.members.end() ? nullptr : &*found;
}

Strings unhealthy_voters(const ClusterView& view, std::uint64_t except) {
  Strings names;
  for (const Member& member : view.members) {
    if (!member.learner && member.id != except && !view.is_healthy(member)) {
      names.push_back(member.name);
    }
  }
  return names;
}

std::size_t count_voters(const ClusterView& view) {
  return std::ranges::count(view.members, false, &Member::learner);
}

std::string no_leader(const ClusterView& view) {
  const Strings away = view.unreachable();
  return "the cluster has no leader" +
         (away.empty() ? "" : fmt::format(" (unreachable: {})", join(away, ", ")));
}

Seating wait_because(std::string reason) { return {.way = Seating::Way::wait, .reason = std::move(reason)}; }

// This host has no data that the cluster could use.
Seating seat_anew(const Candidate& candidate, const ClusterView& view, const std::string& why) {
  const Member* entry = view.find_at(candidate.peer_url);
  entry = entry != nullptr ? entry : view.find_named(candidate.name);
  const bool is_unused = entry != nullptr && !entry->has_served() && entry->id != candidate.member_id &&
                         entry->peer_url == candidate.peer_url;
  if (is_unused && view.id == candidate.founding_id && !entry->learner && !candidate.had_database) {
    return {.way = Seating::Way::found, .reason = "the cluster is being founded"};
  }
  if (view.leader() == nullptr) {
    return wait_because(fmt::format("{}, and it cannot join while {}", why, no_leader(view)));
  }
  if (view.leader()->peer_url.contains("//127.0.0.1:") && !candidate.peer_url.contains("//127.0.0.1:")) {
    return wait_because(fmt::format("{} still has a peer URL on loopback", view.leader()->name));
  }
  if (is_unused) {
    return {.way = Seating::Way::join, .reason = why};
  }
  // A voter that has forgotten its log could break what it has promised, so it comes back as a new member.
  if (entry != nullptr) {
    if (entry->reachable) {
      return wait_because(
          fmt::format("another host serves as {} at {}. Stop it first", entry->name, entry->peer_url));
    }
    if (const auto objection = objection_to_removal(view, *entry)) {
      return wait_because(fmt::format("{}, and it cannot leave: {}", why, *objection));
    }
  }
  return {.way = Seating::Way::join, .reason = why, .leave = entry != nullptr ? entry->id : 0, .enter = true};
}

Seating seat_with_data(const Candidate& candidate, const ClusterView& view) {
  Seating resume{.way = Seating::Way::resume};
  if (view.id != 0 && view.id != candidate.cluster_id) {
    const bool left_behind = supersedes(view.id, candidate.cluster_id) ||
                             (!candidate.has_served && !supersedes(candidate.cluster_id, view.id));
    return left_behind ? seat_anew(candidate, view, "the cluster was made anew without this member") : resume;
  }
  if (candidate.has_rival || is_founded_again(candidate, view)) {
    return wait_because(
        "the others have founded the cluster again without this member's data. To keep that data, stop them "
        "and run `etcd-agent restore --from` with its member/snap/db; to join them, move its directory away");
  }
  if (view.leader() == nullptr && !candidate.removed) {
    return resume;  // the list may be stale, and this member's vote may be what is missing
  }
  if (const Member* own = view.find(candidate.member_id); own != nullptr && !candidate.removed) {
    const bool has_forgotten =
        !candidate.has_served && own->has_served() && !objection_to_removal(view, *own);
    return has_forgotten ? seat_anew(candidate, view, "this member's data is newer than its membership")
                         : resume;
  }
  if (const Member* entry = view.find_at(candidate.peer_url);
      entry == nullptr || entry->id == candidate.member_id) {
    return wait_because(
        fmt::format("this member was removed from the cluster. `etcd-agent member add {}` lets it back in",
                    candidate.name));
  }
  return seat_anew(candidate, view, "this member was replaced");
}

// A blank host that hears no member.
Seating seat_first(const Candidate& candidate, const ClusterView& view) {
  if (!candidate.told_to_found && !candidate.may_found) {
    return wait_because("no other member answers. For a new cluster, run `etcd-agent init`");
  }
  if (!candidate.told_to_found && !view.silent.empty()) {
    return wait_because(fmt::format(
        "{} cannot be reached, and may have the cluster's data. Bring it up or, if the cluster is "
        "new, run `etcd-agent init` on one host",
        join(view.silent, " and ")));
  }
  return {.way = Seating::Way::found, .reason = "no other member answers"};
}

}  // namespace

const Member* ClusterView::find(std::uint64_t member_id) const {
  return find_member(*this, [&](const Member& member) { return member.id == member_id; });
}

const Member* ClusterView::find_named(std::string_view name) const {
  return find_member(*this, [&](const Member& member) { return member.name == name; });
}

const Member* ClusterView::find_at(std::string_view peer_url) const {
  return find_member(*this, [&](const Member& member) { return member.peer_url == peer_url; });
}

const Member* ClusterView::leader() const {
  // One that has just been deposed may not know yet, but it has the fewer followers.
  const Member* best = nullptr;
  const auto followers = [&](const Member& member) {
    return std::ranges::count(members, member.id, &Member::follows);
  };
  for (const Member& member : members) {
    if (member.follows == member.id && (best == nullptr || followers(member) > followers(*best))) {
      best = &member;
    }
  }
  return best;
}

std::uint64_t ClusterView::lag_of(const Member& member) const {
  const std::uint64_t front = leader() != nullptr ? leader()->applied_index : 0;
  return front - std::min(front, member.applied_index);
}

bool ClusterView::is_healthy(const Member& member) const {
  return leader() != nullptr && member.follows == leader()->id && lag_of(member) <= healthy_lag;
}

bool ClusterView::majority_is_reachable() const {
  const std::size_t reachable = std::ranges::count_if(
      members, [](const Member& member) { return member.reachable && !member.learner; });
  return 2 * reachable > count_voters(*this);
}

Strings ClusterView::unreachable() const {
  Strings names;
  for (const Member& member : members) {
    if (!member.reachable) {
      names.push_back(member.name);
    }
  }
  std::ranges::sort(names);
  return names;
}

std::uint64_t successor_cluster_id(WallTime time, std::uint64_t predecessor) {
  const std::uint64_t by_clock = (successor_mark << time_bits) + time.time_since_epoch().count();
  return is_successor(predecessor) ? std::max(by_clock, predecessor + 1) : by_clock;
}

bool supersedes(std::uint64_t cluster, std::uint64_t other) {
  return is_successor(cluster) && (!is_successor(other) || cluster > other);
}

std::optional<std::string> objection_to_removal(const ClusterView& view, const Member& member) {
  if (view.leader() == nullptr) {
    return no_leader(view);
  }
  if (member.learner) {
    return std::nullopt;
  }
  const std::size_t left = count_voters(view) - 1;
  const Strings down = unhealthy_voters(view, member.id);
  if (left == 0) {
    return fmt::format("{} is the only voter", member.name);
  }
  if (2 * (left - down.size()) <= left) {
    return fmt::format("without {}, and with {} unhealthy, the {} left would have no quorum", member.name,
                       join(down, ", "), count_of(static_cast<std::int64_t>(left), "voter"));
  }
  return std::nullopt;
}

std::optional<std::string> objection_to_addition(const ClusterView& view) {
  if (view.leader() == nullptr) {
    return no_leader(view);
  }
  if (const Member* learner = find_member(view, &Member::learner)) {
    return fmt::format("etcd takes one learner at a time, and {} is one", learner->name);
  }
  return std::nullopt;
}

std::optional<std::string> objection_to_absence(const ClusterView& view, const Member& member) {
  if (view.leader() == nullptr) {
    return no_leader(view);
  }
  const Strings down = unhealthy_voters(view, member.id);
  return down.empty() || member.learner
             ? std::nullopt
             : std::optional(fmt::format("{} must be healthy first", join(down, ", ")));
}

const Member* best_successor(const ClusterView& view) {
  const Member* best = nullptr;
  for (const Member& member : view.members) {
    if (!member.learner && &member != view.leader() && view.is_healthy(member) &&
        (best == nullptr || member.applied_index > best->applied_index)) {
      best = &member;
    }
  }
  return best;
}

std::vector<const Member*> backup_rota(const ClusterView& view) {
  std::vector<const Member*> rota;
  for (const Member& member : view.members) {
    if (!member.learner && view.is_healthy(member)) {
      rota.insert(&member == view.leader() ? rota.begin() : rota.end(), &member);
    }
  }
  return rota;
}

bool is_founded_again(const Candidate& candidate, const ClusterView& view) {
  const Member* own = view.id == candidate.cluster_id ? view.find(candidate.member_id) : nullptr;
  return candidate.data == Candidate::Data::sound && candidate.has_served && !candidate.removed &&
         view.leader() != nullptr && own != nullptr && !own->has_served();
}

Seating choose_seating(const Candidate& candidate, const ClusterView& view) {
  if (candidate.data == Candidate::Data::sound) {
    return seat_with_data(candidate, view);
  }
  const bool damaged = candidate.data == Candidate::Data::damaged;
  const std::string why = !candidate.had_database
                              ? "this member is new"
                              : fmt::format("this member's data is {}", damaged ? "damaged" : "gone");
  if (view.id != 0) {
    return seat_anew(candidate, view, why);
  }
  if (!view.doubt.empty()) {
    return wait_because(fmt::format("{}, and {}", why, view.doubt));
  }
  if (candidate.had_database) {
    return wait_because(
        why + ", and no other member answers. Start them or, if all are lost, run `etcd-agent restore`");
  }
  return seat_first(candidate, view);
}

}  // namespace etcd_agent::policy
