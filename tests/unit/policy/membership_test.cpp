#include "etcd_agent/policy/membership.hpp"

#include "scratch.hpp"

namespace etcd_agent::policy {
namespace {

using testing::HasSubstr;
using Way = Seating::Way;

// One letter a member: L leads, F follows, l is a learner, ? has no leader, - is down, n has never started.
ClusterView cluster_of(std::string_view picture) {
  ClusterView view{.id = 77};
  for (const char letter : picture) {
    const std::uint64_t id = view.members.size() + 1;
    const std::string name(1, static_cast<char>('a' + id - 1));
    const bool is_up = letter != '-' && letter != 'n';
    view.members.push_back({.id = id,
                            .name = name,
                            .peer_url = "http://" + name + ":2380",
                            .client_url = letter == 'n' ? "" : "http://" + name + ":2379",
                            .learner = letter == 'l',
                            .reachable = is_up,
                            .answers = is_up,
                            .follows = is_up && letter != '?' ? picture.find('L') + 1 : 0});
  }
  return view;
}

Candidate host_c(Candidate::Data data) {
  const bool readable = data == Candidate::Data::sound;
  return {.name = "c",
          .peer_url = "http://c:2380",
          .data = data,
          .member_id = readable ? 3U : 0U,
          .cluster_id = readable ? 77U : 0U,
          .has_served = true,
          .had_database = true,
          .may_found = true,
          .founding_id = 77};
}

Candidate blank_host_c() {
  return {.name = "c", .peer_url = "http://c:2380", .may_found = true, .founding_id = 77};
}

std::string objection_to_removing_first(std::string_view picture) {
  const ClusterView view = cluster_of(picture);
  return objection_to_removal(view, view.members.front()).value_or("none");
}

}  // namespace

TEST(Membership, ARemovalThatWouldLoseQuorumIsRefused) {
  EXPECT_EQ(objection_to_removing_first("FLF"), "none");
  EXPECT_EQ(objection_to_removing_first("-LF"), "none");
  EXPECT_EQ(objection_to_removing_first("FLFF-"), "none");
  EXPECT_THAT(objection_to_removing_first("FL-"), HasSubstr("with c unhealthy"));
  EXPECT_THAT(objection_to_removing_first("FLF--"), HasSubstr("no quorum"));
  EXPECT_THAT(objection_to_removing_first("Ll"), HasSubstr("only voter"));
  EXPECT_THAT(objection_to_removing_first("?--"), HasSubstr("unreachable: b, c"));
}

TEST(Membership, OnlyABlankHostFounds) {
  EXPECT_EQ(choose_seating(blank_host_c(), {}).way, Way::found);
  EXPECT_EQ(choose_seating(blank_host_c(), cluster_of("?nn")).way, Way::found);
  EXPECT_EQ(choose_seating(blank_host_c(), {.doubt = "TLS fails"}).way, Way::wait);
  for (const auto data : {Candidate::Data::absent, Candidate::Data::damaged}) {
    for (const ClusterView& view : {ClusterView(), cluster_of("?--"), cluster_of("?-n")}) {
      EXPECT_EQ(choose_seating(host_c(data), view).way, Way::wait);
    }
  }
}

TEST(Membership, AHostThatCannotBeReachedMayHaveTheCluster) {
  const ClusterView cut_off{.silent = {"http://a:2380"}};
  Candidate candidate = blank_host_c();
  EXPECT_THAT(choose_seating(candidate, cut_off).reason, HasSubstr("http://a:2380 cannot be reached"));
  candidate.told_to_found = true;
  EXPECT_EQ(choose_seating(candidate, cut_off).way, Way::found);
}

TEST(Membership, DataIsNotMixedWithASecondFounding) {
  EXPECT_THAT(choose_seating(host_c(Candidate::Data::sound), cluster_of("LFn")).reason,
              HasSubstr("founded the cluster again"));
}

TEST(Membership, TheLeaderHeadsTheRotaAndOnlyHealthyVotersFollow) {
  const ClusterView view = cluster_of("-FLlF");
  std::string names;
  for (const Member* member : backup_rota(view)) {
    names += member->name;
  }
  EXPECT_EQ(names, "cbe");
}

TEST(Membership, AWipedVoterLeavesBeforeItJoins) {
  for (const Candidate& candidate : {host_c(Candidate::Data::absent), blank_host_c()}) {
    const Seating seating = choose_seating(candidate, cluster_of("LF-"));
    EXPECT_EQ(seating.way, Way::join);
    EXPECT_EQ(seating.leave, 3);
    EXPECT_TRUE(seating.enter);
  }
  EXPECT_THAT(choose_seating(blank_host_c(), cluster_of("LFF")).reason,
              HasSubstr("another host serves as c"));
}

TEST(Membership, ARemovedMemberStaysOut) {
  EXPECT_THAT(choose_seating(host_c(Candidate::Data::sound), cluster_of("LF")).reason,
              HasSubstr("was removed"));
  EXPECT_EQ(choose_seating(host_c(Candidate::Data::sound), cluster_of("?-")).way, Way::resume);

  Candidate removed = host_c(Candidate::Data::sound);
  removed.removed = true;
  for (const ClusterView& view : {ClusterView(), cluster_of("?-"), cluster_of("LF-")}) {
    EXPECT_THAT(choose_seating(removed, view).reason, HasSubstr("was removed"));
  }
}

TEST(Membership, AnOldMemberFollowsARecoveredClusterAndNeverTheReverse) {
  const std::uint64_t recovered = successor_cluster_id(WallTime(1000s), 77);
  ClusterView view = cluster_of("L");
  view.id = recovered;
  EXPECT_EQ(choose_seating(host_c(Candidate::Data::sound), view).way, Way::join);

  Candidate survivor = host_c(Candidate::Data::sound);
  survivor.cluster_id = recovered;
  EXPECT_EQ(choose_seating(survivor, cluster_of("LF-")).way, Way::resume);
  EXPECT_TRUE(supersedes(successor_cluster_id(WallTime(5s), recovered), recovered))
      << "even if the clock went back";
}

}  // namespace etcd_agent::policy
