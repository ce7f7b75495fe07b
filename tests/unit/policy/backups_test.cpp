#include "etcd_agent/policy/backups.hpp"

#include <gtest/gtest.h>

#include <random>

namespace etcd_agent::policy {
namespace {

constexpr WallTime monday_noon(std::chrono::sys_days(std::chrono::year(2027) / 1 / 4) + 12h);
constexpr std::uint64_t no_size_limit = UINT64_MAX;

// Of 10 bytes and 5 of changes each; the last is from monday_noon.
std::vector<StoredChain> chains_every(Duration step, int count) {
  std::vector<StoredChain> chains;
  for (int age = count - 1; age >= 0; --age) {
    const WallTime time = monday_noon - age * step;
    chains.push_back({time, time + step, 10, 5, !chains.empty()});
  }
  return chains;
}

// A letter for each chain: All, Full only, Changes only, or "." for nothing.
std::string retained(const std::vector<StoredChain>& chains, const config::Backup& settings,
                     std::uint64_t max_bytes = no_size_limit, WallTime now = monday_noon) {
  std::string letters;
  for (const auto kept : plan_retention(chains, settings, max_bytes, now)) {
    letters += kept.full ? (kept.changes ? 'A' : 'F') : (kept.changes ? 'C' : '.');
  }
  return letters;
}

TEST(Retention, KeepsTheNewestByCount) {
  EXPECT_EQ(retained(chains_every(1h, 5), {.keep = 2}), "...AA");
  EXPECT_EQ(retained(chains_every(1h, 2), {.keep = 9}), "AA");
  EXPECT_EQ(retained({}, {}), "");
}

TEST(Retention, KeepsAChainWhileAnyOfItIsYoungEnough) {
  EXPECT_EQ(retained(chains_every(1h, 5), {.max_age = 90min}), "..AAA");
}

TEST(Retention, DeletesTheOldestToFitTheSize) {
  EXPECT_EQ(retained(chains_every(1h, 5), {}, 45), "..AAA");
  EXPECT_EQ(retained(chains_every(1h, 5), {}, 44), "...AA");
}

TEST(Retention, KeepsOneFullForEachPeriod) {
  EXPECT_EQ(retained(chains_every(30min, 7), {.keep = 1, .keep_hourly = 3}), "...F.FA");
  EXPECT_EQ(retained(chains_every(12h, 7), {.keep = 1, .keep_daily = 3}), "..F.F.A");
  EXPECT_EQ(retained(chains_every(24h, 10), {.keep = 1, .keep_weekly = 3}), ".F......FA");
}

TEST(Retention, APinKeepsItsFullAndEveryLaterChangeUpToAGap) {
  auto chains = chains_every(1h, 6);
  chains[1].pinned = true;
  EXPECT_EQ(retained(chains, {.keep = 1}, 0), ".ACCCA");
  chains[3].continues_previous = false;
  EXPECT_EQ(retained(chains, {.keep = 1}, 0), ".AC..A");
}

TEST(Retention, TheProvedChainGoesOnlyForSizeAndLast) {
  auto chains = chains_every(1h, 4);
  chains[0].proved = true;
  EXPECT_EQ(retained(chains, {.keep = 1, .max_age = 1s}), "A..A");
  EXPECT_EQ(retained(chains, {}, 30), "A..A");
  EXPECT_EQ(retained(chains, {}, 29), "...A");
}

TEST(Retention, NeverDeletesTheLastChainOrAPinnedOne) {
  std::mt19937 chance(1);
  const auto below = [&](int limit) { return static_cast<int>(chance() % limit); };
  for (int round = 0; round < 2000; ++round) {
    auto chains = chains_every(Duration(below(200'000'000)), 1 + below(12));
    const auto pinned = below(static_cast<int>(chains.size()));
    chains[pinned].pinned = true;
    const config::Backup settings{
        .keep = 1 + below(4), .keep_daily = below(3), .max_age = Duration(below(100'000))};
    const auto letters = retained(chains, settings, below(200), monday_noon + (below(2000) - 1000) * 24h);
    ASSERT_EQ(letters.back(), 'A') << round;
    ASSERT_EQ(letters[pinned], 'A') << round;
  }
}

TEST(FullSchedule, FollowsTheInterval) {
  EXPECT_FALSE(full_due({monday_noon}, {}, monday_noon + 6h - 1s));
  EXPECT_TRUE(full_due({monday_noon}, {}, monday_noon + 6h));
  EXPECT_TRUE(full_due({monday_noon, 1}, {}, monday_noon - 48h));
}

TEST(FullSchedule, WaitsForTheWindowButNotForEver) {
  const config::Backup settings{.full_interval = 1h, .full_window = DailyWindow{2h, 4h}};
  int due_hours = 0;
  for (Duration age = 1h; age < 25h; age += 1h) {
    const WallTime now = monday_noon + age;
    EXPECT_EQ(full_due({monday_noon}, settings, now).has_value(), settings.full_window->contains(now));
    due_hours += full_due({monday_noon}, settings, now).has_value();
  }
  EXPECT_EQ(due_hours, 2);
  for (Duration age = 25h; age < 49h; age += 1h)
    EXPECT_TRUE(full_due({monday_noon}, settings, monday_noon + age));
}

TEST(FullSchedule, ALongChainDoesNotWait) {
  const config::Backup settings{.full_window = DailyWindow{2h, 3h}, .chain_revisions = 100, .max_size = 4000};
  EXPECT_FALSE(full_due({monday_noon, 99, 999}, settings, monday_noon));
  EXPECT_TRUE(full_due({monday_noon, 100, 0}, settings, monday_noon));
  EXPECT_TRUE(full_due({monday_noon, 1, 1000}, settings, monday_noon));
}

}  // namespace
}  // namespace etcd_agent::policy
