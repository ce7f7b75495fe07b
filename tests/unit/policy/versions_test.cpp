#include "etcd_agent/policy/versions.hpp"

#include <gtest/gtest.h>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::policy {
namespace {

std::string way(Version current, Version target, const std::vector<Version>& available = {}) {
  const auto path = upgrade_path(current, target, available);
  if (!path) {
    return path.error().message;
  }
  Strings steps;
  for (const Version& version : *path) {
    steps.push_back(version.text());
  }
  return join(steps, " ");
}

TEST(UpgradePath, APatchReleaseNeedsNone) { EXPECT_EQ(way({3, 5, 30}, {3, 5, 16}), ""); }

TEST(UpgradePath, TheNextMinorIsOneStep) { EXPECT_EQ(way({3, 4, 23}, {3, 5, 16}, {{3, 5, 30}}), "3.5.16"); }

TEST(UpgradePath, CrossesEachMinorWithItsNewestRelease) {
  EXPECT_EQ(way({3, 4, 37}, {3, 7, 1}, {{3, 6, 14}, {3, 5, 33}, {3, 5, 16}, {3, 6, 9}}),
            "3.5.33 3.6.14 3.7.1");
}

TEST(UpgradePath, FirstMovesToAPatchReleaseThatMayBeLeft) {
  EXPECT_EQ(way({3, 5, 16}, {3, 6, 14}, {{3, 5, 32}}), "3.5.32 3.6.14");
}

TEST(UpgradePath, NamesTheReleaseThatIsMissing) {
  EXPECT_TRUE(way({3, 4, 23}, {3, 6, 14}).contains("3.5.32 or a later 3.5 release, and this host has none"));
  EXPECT_TRUE(way({3, 5, 30}, {3, 6, 14}, {{3, 5, 30}}).contains("has only 3.5.30"));
  EXPECT_TRUE(way({3, 6, 9}, {3, 7, 1}).contains("3.6.11"));
}

TEST(UpgradePath, RefusesToGoBackOrIntoTheUnknown) {
  EXPECT_TRUE(way({3, 5, 30}, {3, 4, 23}).contains("etcd-agent rollback"));
  EXPECT_TRUE(way({3, 7, 1}, {3, 8, 0}).contains("knows the upgrades"));
  EXPECT_TRUE(way({3, 7, 1}, {4, 0, 0}).contains("knows the upgrades"));
  EXPECT_TRUE(way({3, 3, 27}, {3, 4, 23}).contains("knows the upgrades"));
}

}  // namespace
}  // namespace etcd_agent::policy
