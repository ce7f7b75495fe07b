#include "etcd_agent/policy/known_bugs.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace etcd_agent::policy {
namespace {

bool has_grave_bug(Version version) { return std::ranges::any_of(known_bugs(version), &KnownBug::grave); }

TEST(KnownBugs, EndWithTheReleaseThatFixedThem) {
  EXPECT_TRUE(has_grave_bug({3, 4, 20}));
  EXPECT_FALSE(has_grave_bug({3, 4, 21}));
  EXPECT_TRUE(has_grave_bug({3, 5, 5}));
  EXPECT_FALSE(has_grave_bug({3, 5, 6}));
  EXPECT_EQ(known_bugs({3, 5, 22}).size(), 1);
  EXPECT_TRUE(known_bugs({3, 5, 23}).empty());
}

TEST(KnownBugs, BelongToOneSeries) {
  EXPECT_TRUE(known_bugs({3, 4, 38}).empty());
  EXPECT_EQ(known_bugs({3, 6, 0}).size(), 1);
  EXPECT_TRUE(known_bugs({3, 7, 0}).empty());
}

}  // namespace
}  // namespace etcd_agent::policy
