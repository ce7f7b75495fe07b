// Releases of etcd that can lose or garble data, from its own changelogs.
#pragma once

#include <string_view>
#include <vector>

#include "etcd_agent/base/version.hpp"

namespace etcd_agent::policy {

struct KnownBug {
  Version fixed_in;  // every earlier release of that series counts as having it
  std::string_view effect;
  bool grave = false;  // etcd's maintainers advise against such a release in production
};

[[nodiscard]] std::vector<KnownBug> known_bugs(Version version);

}  // namespace etcd_agent::policy
