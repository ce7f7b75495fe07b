#include "etcd_agent/policy/space.hpp"

#include <gtest/gtest.h>

namespace etcd_agent::policy {
namespace {

SpaceUsage usage_in_mib(std::uint64_t size, std::uint64_t in_use, std::uint64_t free = 4000) {
  return {.size = size * MiB,
          .in_use = in_use * MiB,
          .quota = 2 * GiB,
          .disk = DiskSpace{.total = 5 * GiB, .free = free * MiB}};
}

TEST(DefaultQuota, AFullDatabaseCanStillBeDefragmented) {
  for (std::uint64_t volume = 900 * MiB; volume < 20 * GiB; volume += 97 * MiB) {
    const std::uint64_t quota = default_quota(volume, 0);
    const DiskSpace disk{.total = volume, .free = volume - quota - 7 * 64'000'000};
    EXPECT_TRUE(check_room_to_defragment({.size = quota, .in_use = quota, .disk = disk})) << volume;
    EXPECT_LE(quota, 2 * GiB);
  }
  EXPECT_EQ(default_quota(5 * GiB, 0), 2 * GiB);
  EXPECT_EQ(default_quota(1 * MiB, 0), 16 * MiB);
}

TEST(DefaultQuota, MakesRoomForAdoptedDataButDoesNotCreepUp) {
  const std::uint64_t quota = default_quota(GiB, 0);
  EXPECT_EQ(default_quota(GiB, quota + 17 * MiB), quota);
  EXPECT_EQ(default_quota(GiB, 400 * MiB), 500 * MiB);
}

TEST(EffectiveQuota, FollowsEtcd) {
  EXPECT_EQ(effective_quota(std::nullopt), 2 * GiB);
  EXPECT_EQ(effective_quota("0"), 2 * GiB);
  EXPECT_EQ(effective_quota("4096"), 4096U);
  EXPECT_EQ(effective_quota("-1"), std::nullopt);
}

TEST(Defrag, NeedsWasteThatIsLargeBothWays) {
  EXPECT_TRUE(decide_defrag({}, usage_in_mib(400, 100), {}, true).now);
  EXPECT_EQ(decide_defrag({}, usage_in_mib(90, 1), {}, true).reason, "");
  EXPECT_EQ(decide_defrag({}, usage_in_mib(1000, 700), {}, true).reason, "");
}

TEST(Defrag, LessWasteWillDoNearTheQuota) {
  EXPECT_TRUE(decide_defrag({}, usage_in_mib(1900, 1400), {}, true).now);
  EXPECT_FALSE(decide_defrag({}, usage_in_mib(1900, 1800), {}, true).now);
}

TEST(Defrag, SaysWhatHoldsItBack) {
  const auto held_by = [](const DefragDecision& decision, std::string_view cause) {
    return !decision.now && decision.reason.contains(cause);
  };
  const SpaceUsage usage = usage_in_mib(400, 100);
  EXPECT_TRUE(held_by(decide_defrag({.defrag = false}, usage, {}, true), "space.defrag is off"));
  EXPECT_TRUE(held_by(decide_defrag({}, usage, {}, false), "defrag_window"));
  EXPECT_TRUE(held_by(decide_defrag({}, usage, 59min, true), "defrag_interval"));
  EXPECT_TRUE(decide_defrag({}, usage, 61min, true).now);
  EXPECT_TRUE(held_by(decide_defrag({}, usage_in_mib(400, 100, 110), {}, true), "etcd-agent clean"));
  EXPECT_TRUE(held_by(decide_defrag({}, {.size = GiB}, {}, true), "not known"));
}

TEST(SpaceWarnings, ComeAheadOfAFullQuotaOrDisk) {
  EXPECT_EQ(space_warnings({}, usage_in_mib(1000, 1000)), Strings{});
  EXPECT_TRUE(space_warnings({}, usage_in_mib(1700, 1700)).at(0).contains("83% of its quota"));
  EXPECT_TRUE(space_warnings({}, usage_in_mib(10, 10, 512)).at(0).contains("90% full"));
  EXPECT_TRUE(space_warnings({}, usage_in_mib(1500, 1500, 1500)).at(0).contains("defragmentation needs"));
}

TEST(SpaceWarnings, AFullLookingDiskWithAmpleRoomIsNoCause) {
  SpaceUsage usage = usage_in_mib(10, 10);
  usage.disk = DiskSpace{.total = 1000 * GiB, .free = 50 * GiB};
  EXPECT_EQ(space_warnings({}, usage), Strings{});
}

TEST(NextLook, ComesSoonerAsTheQuotaFills) {
  EXPECT_EQ(next_look({}, usage_in_mib(0, 0)), 32s);
  EXPECT_EQ(next_look({}, usage_in_mib(2040, 0)), 1s);
  EXPECT_EQ(next_look({}, usage_in_mib(3000, 0)), 1s);
  EXPECT_EQ(next_look({}, {}), 1min);
}

TEST(Relief, AFullStoreIsTriedAgainOnlyAfterADeletion) {
  EXPECT_TRUE(may_relieve({}, 7, {}));
  const Relief full = after_attempt({}, Relief::Outcome::still_full, 7, {});
  EXPECT_FALSE(may_relieve(full, 7, Instant(1000h)));
  EXPECT_FALSE(may_relieve(full, 8, Instant(1s)));
  EXPECT_TRUE(may_relieve(full, 8, Instant(4s)));
}

TEST(Relief, FailuresBackOffAndASuccessResets) {
  std::optional<Relief> last;
  for (int attempt = 0; attempt < 40; ++attempt) {
    last = after_attempt(last, Relief::Outcome::failed, 7, {});
  }
  EXPECT_FALSE(may_relieve(last, 7, Instant(9min)));
  EXPECT_TRUE(may_relieve(last, 7, Instant(10min)));
  EXPECT_TRUE(may_relieve(after_attempt(last, Relief::Outcome::cleared, 7, {}), 7, Instant(2s)));
}

}  // namespace
}  // namespace etcd_agent::policy
