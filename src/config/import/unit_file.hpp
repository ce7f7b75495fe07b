// The [Service] section of a systemd unit and its drop-ins, read by systemd's rules.
#pragma once

#include <map>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::config {

// The values that each directive has been given since it was last reset.
using Directives = std::map<std::string, Strings>;

[[nodiscard]] Directives service_directives(std::string_view text, const std::string& host_name);

}  // namespace etcd_agent::config
