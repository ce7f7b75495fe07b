// etcd's command line. Flags are the only channel: etcd exits if a variable repeats one.
#pragma once

#include <cstdint>
#include <optional>

#include "etcd_agent/base/version.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::flags {

// What the flags depend on besides the configuration.
struct Circumstances {
  Version version;
  Path data_dir;
  bool first_start = false;
  bool has_peers = false;  // in its data, whatever the configuration says
  std::string
      joined_cluster;  // the members of a running cluster that it joins, as --initial-cluster takes them
  std::optional<std::uint64_t> default_quota;  // used unless [etcd.flags] gives one
};

// Each is "--name=value", sorted by name.
Result<Strings> render(const config::Config& config, const Circumstances& circumstances);

// Whether the agent sets this flag from its own keys, so that [etcd.flags] may not.
[[nodiscard]] bool is_owned(std::string_view name);
// Without leading dashes, in lower case, and with - for _.
[[nodiscard]] std::string plain_name(std::string_view key);
// What an etcd of `version` calls a flag of [etcd.flags]; empty if it has become a feature gate.
[[nodiscard]] std::string name_in(Version version, std::string_view name);

// Reads "--name=value", "-name=value" and "--name value".
[[nodiscard]] std::optional<std::string> value_of(const Strings& flags, std::string_view name);

}  // namespace etcd_agent::flags
