#include "etcd_agent/policy/versions.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace etcd_agent::policy {
namespace {

// From etcd's upgrade guides. Any 3.4 release may be left.
constexpr std::array<Version, 2> least_releases{{{3, 5, 32}, {3, 6, 11}}};
constexpr Version oldest_known_series{3, 4, 0};
constexpr Version newest_known_series{3, 7, 0};

std::optional<Version> newest_of_series(Version series, std::span<const Version> available) {
  std::optional<Version> newest;
  for (const Version& version : available) {
    if (version.series() == series && version > newest) {
      newest = version;
    }
  }
  return newest;
}

}  // namespace

Version least_to_leave(Version series) {
  const auto* const found = std::ranges::find(least_releases, series.series(), &Version::series);
  return found == least_releases.end() ? series.series() : *found;
}

Result<std::vector<Version>> upgrade_path(Version current, Version target,
                                          std::span<const Version> available) {
  if (target.series() < current.series()) {
    return fail(
        "the data belongs to etcd {}, which is newer than {}. To undo an upgrade, run `etcd-agent rollback`",
        current.series_text(), target.text());
  }
  std::vector<Version> path;
  if (target.series() == current.series()) {
    return path;
  }
  if (current.series() < oldest_known_series || target.series() > newest_known_series) {
    return fail("this etcd-agent knows the upgrades from etcd {} to {}, not from {} to {}",
                oldest_known_series.series_text(), newest_known_series.series_text(), current.series_text(),
                target.series_text());
  }
  for (Version series = current.series(); series < target.series(); ++series.minor) {
    const Version least = least_to_leave(series);
    if (series == current.series() && current >= least) {
      continue;
    }
    const auto newest = newest_of_series(series, available);
    if (newest < least) {
      return fail(
          "the way to etcd {} leads through {} or a later {} release, and this host has {}. Install one, and "
          "name it in upgrade.binaries",
          target.series_text(), least.text(), series.series_text(),
          newest ? "only " + newest->text() : "none");
    }
    path.push_back(*newest);
  }
  path.push_back(target);
  return path;
}

}  // namespace etcd_agent::policy
