#include "../../../src/offsite/plan.hpp"

#include "../../../src/offsite/encryption.hpp"
#include "scratch.hpp"

namespace etcd_agent::offsite {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Of January 2027.
backup::StoredFile full_on(int day, std::int64_t revision, const std::string& folder = "a/db_g1_t1_0") {
  return {fmt::format("{}/full_{}_202701{:02}T000000.000Z_9.db.zst", folder, revision, day), 9};
}

backup::StoredFile changes(std::int64_t first, std::int64_t last,
                           const std::string& folder = "a/db_g1_t1_0") {
  return {fmt::format("{}/changes_{}_{}_20270101T000000.000Z.zst", folder, first, last), 9};
}

WallTime on_day(int day) { return std::chrono::sys_days(std::chrono::year(2027) / 1 / day); }

std::vector<std::int64_t> expired(const Files& remote, const Files& local, const config::Offsite& settings) {
  std::vector<std::int64_t> revisions;
  for (const auto& chain : expired_chains(backup::chains_of(backup::timelines_from(remote)),
                                          backup::timelines_from(local), settings, on_day(10))) {
    revisions.push_back(chain.full.revision);
  }
  return revisions;
}

Strings unused(const Files& remote, const Files& local = {}, int keep = 1, const Files& deleted = {}) {
  Strings names;
  for (const auto& file :
       unused_files(remote, deleted, "a", backup::timelines_from(local), {.keep = keep}, on_day(10))) {
    names.push_back(file.name);
  }
  return names;
}

TEST(Coverage, JoinsRunsAndKnowsItsHoles) {
  auto coverage = coverage_of({changes(10, 12), changes(2, 4), changes(5, 6), changes(11, 15)})["db_g1_t1_0"];
  EXPECT_EQ(coverage.reach_from(2), 6);
  EXPECT_EQ(coverage.reach_from(7), 6);
  EXPECT_EQ(coverage.reach_from(12), 15);
  coverage.add(7, 9);
  EXPECT_THAT(coverage.runs, ElementsAre(std::pair(2, 15)));
}

TEST(RemoteRetention, KeepsTheNewestTheYoungAndTheLocal) {
  const Files remote{full_on(1, 10), full_on(2, 20), full_on(3, 30), full_on(4, 40)};
  EXPECT_THAT(expired(remote, {}, {.keep = 2}), ElementsAre(10, 20));
  EXPECT_THAT(expired(remote, {}, {.keep = 9}), IsEmpty());
  EXPECT_THAT(expired(remote, {}, {.keep = 1, .min_age = std::chrono::days(9)}), ElementsAre(10));
  EXPECT_THAT(expired(remote, {full_on(1, 10, "db_g1_t1_0")}, {.keep = 1}), ElementsAre(20, 30));
}

TEST(RemoteRetention, ANewDatabaseNeverPushesOutTheOld) {
  const Files remote{full_on(1, 10), full_on(2, 20), full_on(3, 1, "a/new_g1_t1_0"),
                     full_on(4, 2, "a/new_g1_t1_0")};
  EXPECT_THAT(expired(remote, {}, {.keep = 1}), ElementsAre(10, 1));
}

TEST(RemoteRetention, ChangesGoOnlyWhenNoFullSnapshotNeedsThem) {
  EXPECT_THAT(unused({changes(11, 20), changes(18, 21), full_on(2, 20)}), ElementsAre(changes(11, 20).name));
  EXPECT_THAT(unused({changes(11, 20), full_on(1, 10, "b/db_g1_t1_0"), full_on(2, 20)}), IsEmpty());
  EXPECT_THAT(unused({changes(11, 20, "b/db_g1_t1_0")}), IsEmpty());
  EXPECT_THAT(unused({full_on(1, 10), {full_on(1, 10).name + ".pruned"}, changes(11, 20), full_on(2, 20)}),
              ElementsAre(changes(11, 20).name));
  EXPECT_THAT(unused({changes(11, 20)}, {changes(11, 30, "db_g1_t1_0")}), IsEmpty());
  EXPECT_THAT(unused({changes(11, 20), {"a/db_g1_t1_0/abandoned"}, {"a/db_g1_t1_0/somebody's"}}),
              ElementsAre(changes(11, 20).name, "a/db_g1_t1_0/abandoned"));
}

TEST(RemoteRetention, ItsOwnLimitsDecideWhichChainsStayWhole) {
  const Files remote{full_on(1, 10), {full_on(1, 10).name + ".pruned"}, changes(11, 20), full_on(2, 20)};
  EXPECT_THAT(unused(remote, {}, 2), IsEmpty());
  EXPECT_THAT(unused(remote, {}, 1), ElementsAre(changes(11, 20).name));
}

TEST(RemoteRetention, AHandoverStaysAsLongAsTheFullSnapshotThatFollowedIt) {
  const std::string member = "a/db_g1_t1_raft-0";
  const Files remote{changes(11, 20, member), full_on(2, 20, member)};
  EXPECT_THAT(unused(remote), IsEmpty());
  EXPECT_THAT(unused(remote, {}, 1, {full_on(1, 15, member)}), ElementsAre(remote[0].name));
}

TEST(Contents, EncryptedObjectsHaveTheirPlainNamesAndSizes) {
  for (const std::uint64_t bytes : {0, 1, 65'535, 65'536, 65'537, 1'000'000}) {
    const auto contents = contents_of({as_encrypted({changes(1, 2).name, bytes}), {"other.bin", 99}});
    ASSERT_EQ(contents.encrypted.size(), 1);
    EXPECT_EQ(contents.encrypted[0].name, changes(1, 2).name);
    EXPECT_EQ(contents.encrypted[0].bytes, bytes);
  }
}

TEST(Contents, UnfinishedUploadsAreNotBackups) {
  EXPECT_THAT(contents_of({full_on(1, 10, ".incoming/a/fulls/db_g1_t1_0")}).plain, IsEmpty());
}

}  // namespace
}  // namespace etcd_agent::offsite
