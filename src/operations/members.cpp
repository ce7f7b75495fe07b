#include "etcd_agent/operations/members.hpp"

#include <thread>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/operations/restore.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {
namespace {

using policy::ClusterView;
using policy::Member;

std::string_view role_in(const ClusterView& view, const Member& member) {
  if (member.learner) {
    return "learner";
  }
  return &member == view.leader() ? "leader" : "follower";
}

Result<Member> member_named(const ClusterView& view, const std::string& name) {
  Strings names;
  for (const Member& member : view.members) {
    if (member.name == name || fmt::format("{:x}", member.id) == name) {
      return member;
    }
    names.push_back(member.name);
  }
  return fail("the cluster has no member {}. It has {}", one_line(name), join(names, ", "));
}

Result<> unless(const std::optional<std::string>& objection, std::string_view what) {
  return objection ? fail("cannot {}: {}", what, *objection) : Result<>();
}

// etcd refuses changes for five seconds after any member has connected.
Result<> when_etcd_agrees(cluster::Contacts& contacts,
                          const std::function<Result<>(const ClusterView&)>& change) {
  for (const Instant deadline = now() + 20s;; std::this_thread::sleep_for(200ms)) {
    const ClusterView view = cluster::survey(contacts, 3s);
    auto changed = change(view);
    const bool too_soon =
        !changed && (view.leader() == nullptr || changed.error().message.contains("unhealthy cluster"));
    if (!too_soon || now() >= deadline) {
      return changed;
    }
  }
}

Result<> add_at(const config::Config& config, const std::string& peer_url) {
  cluster::Contacts contacts(config);
  return when_etcd_agrees(
      contacts, [&](const ClusterView& view) { return cluster::add_learner(contacts, view, peer_url); });
}

Result<> remove_safely(const config::Config& config, const Member& member) {
  cluster::Contacts contacts(config);
  return when_etcd_agrees(contacts, [&](const ClusterView& view) -> Result<> {
    TRY(unless(policy::objection_to_removal(view, member), "remove " + member.name));
    const Member* successor = policy::best_successor(view);
    if (view.leader()->id != member.id || successor == nullptr) {
      return cluster::remove_member(contacts, view, member.id);
    }
    // A leader that removes itself leaves the rest to an election.
    TRY(cluster::move_leader(contacts, view, successor->id));
    return cluster::remove_member(contacts, cluster::survey(contacts, 3s), member.id);
  });
}

// By revision, which any running member tells. The raft index also counts changes to users and leases, but
// only a member that has not been restarted since the loss tells that.
Result<> check_is_furthest(const config::Config& config, const ClusterView& view, const Member& own) {
  cluster::Contacts contacts(config);
  const auto revision_of = [&](const Member& member) -> Result<std::int64_t> {
    auto revision = cluster::revision_of(contacts, member);
    return revision ? revision
                    : fail(
                          "cannot tell how far along {0} is ({1}). To recover without that, stop etcd on the "
                          "other survivors",
                          member.name, revision.error().message);
  };
  const Member* furthest = &own;
  std::optional<std::int64_t> highest;
  for (const Member& member : view.members) {
    if (!member.reachable || member.id == own.id) {
      continue;
    }
    if (!highest) {
      highest = TRY(revision_of(own));
    }
    const std::int64_t revision = TRY(revision_of(member));
    if (revision > *highest ||
        (revision == *highest && furthest->answers && member.applied_index > furthest->applied_index)) {
      furthest = &member;
      highest = revision;
    }
  }
  return furthest == &own ? Result<>()
                          : fail("{} has later data than this member. Run the command there", furthest->name);
}

Result<> check_recovery_is_called_for(const config::Config& config, const ClusterView& view) {
  const Member* own = view.find_named(config.etcd.name);
  if (view.leader() != nullptr || view.majority_is_reachable()) {
    return fail(
        "the cluster has a quorum, so there is nothing to recover from. `etcd-agent member replace` mends a "
        "member");
  }
  // Only a running etcd has put all that it knows to be committed into its db.
  if (own == nullptr || !own->reachable) {
    return fail(
        "this member's etcd is not running. Start it, or run `etcd-agent restore` if its data is lost");
  }
  return check_is_furthest(config, view, *own);
}

}  // namespace

Result<ClusterView> list_members(const config::Config& config) {
  ClusterView view = cluster::survey(config, 3s);
  if (view.id == 0) {
    return fail("no member answers{}",
                view.doubt.empty() ? ". See `etcd-agent status` on each host" : ": " + view.doubt);
  }
  return view;
}

Json members_json(const ClusterView& view) {
  Json listed = Json::array();
  for (const Member& member : view.members) {
    const auto if_known = [&](const auto& value) { return member.answers ? Json(value) : Json(); };
    listed.push_back({{"name", member.name},
                      {"id", fmt::format("{:x}", member.id)},
                      {"peer_url", member.peer_url},
                      {"role", role_in(view, member)},
                      {"reachable", member.reachable},
                      {"healthy", view.is_healthy(member)},
                      {"version", if_known(member.version)},
                      {"db_size", if_known(member.db_size)},
                      {"lag", if_known(view.lag_of(member))}});
  }
  return listed;
}

std::string describe_member(const ClusterView& view, const Member& member) {
  const std::string start = fmt::format("{} at {}", member.name, member.peer_url);
  if (!member.answers) {
    return fmt::format("{}: {}, {}", start, member.learner ? "learner" : "voter",
                       member.reachable ? "not serving" : "unreachable");
  }
  return fmt::format("{}: {}, {}, {}, lag {}", start, role_in(view, member), member.version,
                     format_size(member.db_size), view.lag_of(member));
}

Result<> add_member(const config::Config& config, const std::string& name, const std::string& peer_url,
                    const Consent& consent) {
  if (peer_url.empty() && !config.cluster.members.contains(name)) {
    return fail("cluster.members has no {}. Add it there, or give its peer URL", one_line(name));
  }
  const std::string url =
      (peer_url.empty() ? config.cluster.members.at(name) : TRY(parse_url(peer_url))).text();
  const ClusterView view = TRY(list_members(config));
  if (view.find_at(url) != nullptr || view.find_named(name) != nullptr) {
    return fail("{} is a member already. `etcd-agent member replace` gives it a fresh start", one_line(name));
  }
  TRY(unless(policy::objection_to_addition(view), "add " + name));
  TRY(consent(
      fmt::format("{} joins as a learner at {}, and becomes a voter when it has caught up", name, url)));
  TRY(add_at(config, url));
  control::record_event(config.site, "member", fmt::format("added {} at {}", name, url));
  return {};
}

Result<> remove_member(const config::Config& config, const std::string& name, const Consent& consent) {
  const ClusterView view = TRY(list_members(config));
  const Member member = TRY(member_named(view, name));
  TRY(unless(policy::objection_to_removal(view, member), "remove " + member.name));
  TRY(consent(fmt::format("{} leaves the cluster, and its data stays on its host", member.name)));
  TRY(remove_safely(config, member));
  control::record_event(config.site, "member", "removed " + member.name);
  return {};
}

Result<> replace_member(const config::Config& config, const std::string& name, const Consent& consent) {
  ClusterView view = TRY(list_members(config));
  const Member member = TRY(member_named(view, name));
  TRY(unless(policy::objection_to_removal(view, member), "replace " + member.name));
  std::erase_if(view.members, [&](const Member& other) { return other.id == member.id && other.learner; });
  TRY(unless(policy::objection_to_addition(view), "replace " + member.name));
  const auto row = config.cluster.members.find(member.name);
  const std::string url = row == config.cluster.members.end() ? member.peer_url : row->second.text();
  TRY(consent(
      fmt::format("{} leaves, and joins again at {} as a learner with no data; its old files are kept",
                  member.name, url)));
  TRY(remove_safely(config, member));
  TRY(during(fmt::format("{0} has left, but `etcd-agent member add {0}` is still to do", member.name),
             add_at(config, url)));
  control::record_event(config.site, "member", "replaced " + member.name);
  return {};
}

Result<> move_leader(const config::Config& config, const std::string& name, const Consent& consent) {
  const ClusterView view = TRY(list_members(config));
  const Member* best = policy::best_successor(view);
  if (name.empty() && best == nullptr) {
    return fail("no other voter is healthy. See `etcd-agent member list`");
  }
  const Member member = name.empty() ? *best : TRY(member_named(view, name));
  if (member.learner || !view.is_healthy(member)) {
    return fail("only a healthy voter can lead, and {} is not one. See `etcd-agent member list`",
                member.name);
  }
  TRY(consent(fmt::format("{} takes the lead", member.name)));
  cluster::Contacts contacts(config);
  return cluster::move_leader(contacts, view, member.id);
}

Result<> recover_cluster(const config::Config& config, const Consent& consent) {
  const ClusterView view = TRY(list_members(config));
  TRY(check_recovery_is_called_for(config, view));
  const Path data_dir = TRY(datadir::locate(config)).data_dir;
  const auto agree = [&](const RestoreReport& report) -> Result<> {
    TRY(consent(fmt::format(
        "This member becomes a new cluster at revision {}. Any later write that {} acknowledged is lost. "
        "The others keep their old files and rejoin when they can reach this one",
        report.revision, join(view.unreachable(), " or "))));
    return check_recovery_is_called_for(config,
                                        cluster::survey(config, 3s));  // the answer may have taken long
  };
  // Without a quorum nothing writes to the db, so it can be read in place.
  TRY(restore(config, {.from = store::db_file(data_dir)}, agree));
  return {};
}

}  // namespace etcd_agent::operations
