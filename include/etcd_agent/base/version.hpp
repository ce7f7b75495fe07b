// Versions: etcd's, and the agent's own.
#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent {

// A release of etcd.
struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  auto operator<=>(const Version&) const = default;
  // Releases of one series, such as 3.5, share a data format.
  [[nodiscard]] Version series() const { return {major, minor, 0}; }
  [[nodiscard]] std::string text() const { return fmt::format("{}.{}.{}", major, minor, patch); }
  [[nodiscard]] std::string series_text() const { return fmt::format("{}.{}", major, minor); }
};

// "3.5", "3.5.30" or "v3.6.0-rc.1".
Result<Version> parse_version(std::string_view text);

// etcd-agent's own release.
[[nodiscard]] std::string_view agent_version();

}  // namespace etcd_agent
