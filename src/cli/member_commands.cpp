#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/operations/members.hpp"
#include "etcd_agent/operations/seat.hpp"

namespace etcd_agent::cli {
namespace {

struct MemberArguments {
  std::string name;
  std::string peer_url;
  operations::SeatRequest seat;
};

using MemberChange = std::function<Result<>(const config::Config&, const operations::Consent&)>;

Result<> print_members(Invocation& invocation) {
  const policy::ClusterView view = TRY(operations::list_members(TRY(invocation.config())));
  Strings text;
  for (const policy::Member& member : view.members) {
    text.push_back(one_line(operations::describe_member(view, member)));
  }
  invocation.print(
      {{"cluster_id", fmt::format("{:x}", view.id)}, {"members", operations::members_json(view)}},
      join(text, "\n"));
  return {};
}

// Under a dry run, the consent is withheld and that is no failure.
Action change_members(bool risky, MemberChange change) {
  return [risky, change = std::move(change)](Invocation& invocation) -> Result<> {
    std::string plan;
    const auto consent = [&](const std::string& consequences) -> Result<> {
      plan = consequences;
      if (invocation.dry_run) {
        return fail("this is a dry run");
      }
      return risky ? invocation.confirm(consequences) : Result<>();
    };
    const config::Config config = TRY(invocation.config());
    if (auto changed = change(config, consent); !changed && (!invocation.dry_run || plan.empty())) {
      return changed;
    }
    invocation.print({{"plan", plan}, {"dry_run", invocation.dry_run}},
                     (invocation.dry_run ? "would do this: " : "done: ") + one_line(plan));
    return {};
  };
}

void add_member_steps(Commands& commands, const std::shared_ptr<MemberArguments>& given) {
  CLI::App& seat =
      commands.add("member seat", "Decide how this member starts", {.hidden = true},
                   [given](Invocation& invocation) -> Result<> {
                     invocation.json = true;
                     invocation.print(TRY(operations::take_seat(TRY(invocation.config()), given->seat)), "");
                     return {};
                   });
  seat.add_option("--may-found", given->seat.may_found);
  seat.add_option("--thorough", given->seat.thorough);
  commands.add(
      "member hand-over", "Give up the lead before a stop", {.hidden = true},
      [](Invocation& invocation) -> Result<> { return cluster::hand_over(TRY(invocation.config())); });
}

}  // namespace

void add_member_commands(Commands& commands) {
  const auto given = std::make_shared<MemberArguments>();
  const auto add = [&](const std::string& verb, const std::string& summary, bool risky,
                       std::string_view example, MemberChange change) -> CLI::App& {
    return commands.add("member " + verb, summary,
                        {.reports = true, .changes = true, .risky = true, .example = example},
                        change_members(risky, std::move(change)));
  };
  const auto by_name = [given](auto operation) -> MemberChange {
    return [given, operation](const auto& config, const auto& consent) {
      return operation(config, given->name, consent);
    };
  };
  commands.group("member", "Show and change the members of a cluster");
  commands.add("member list", "Show each member's role, version, size and lag", {.reports = true},
               print_members);

  CLI::App& adding =
      add("add", "Let a host join as a learner", false, "etcd-agent member add d https://192.0.2.4:2380",
          [given](const auto& config, const auto& consent) {
            return operations::add_member(config, given->name, given->peer_url, consent);
          });
  adding.add_option("name", given->name, "Its etcd.name")->required();
  adding.add_option("peer-url", given->peer_url, "By default, the one in cluster.members");
  add("remove", "Take a member out of the cluster", true, "etcd-agent member remove c --yes",
      by_name(operations::remove_member))
      .add_option("name", given->name, "Its name or ID")
      ->required();
  add("replace", "Have a member leave, and join again with no data", true,
      "etcd-agent member replace c --yes", by_name(operations::replace_member))
      .add_option("name", given->name, "Its name or ID")
      ->required();
  add("move-leader", "Make another member the leader", false, "etcd-agent member move-leader b",
      by_name(operations::move_leader))
      .add_option("name", given->name, "By default, the follower that is furthest along");
  add("recover", "After a permanent loss of quorum, make a new cluster of this member", true,
      "etcd-agent member recover --dry-run", operations::recover_cluster);
  add_member_steps(commands, given);
}

}  // namespace etcd_agent::cli
