// Could this host take over? Answered without the volume, so it works on a standby and on a stalled disk.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

enum class Grade : std::uint8_t {
  ok,
  warning,
  problem,  // a start here would fail, or must not be tried
};

struct Finding {
  Grade grade = Grade::ok;
  std::string text;
  std::string check;
};

// Of what must be the same on both controllers. The parts show where two differ.
struct Fingerprint {
  std::string digest;
  std::map<std::string, std::string> parts;
};

[[nodiscard]] std::vector<Finding> examine_host(const config::Config& config);
[[nodiscard]] Fingerprint fingerprint_of(const config::Config& config);

}  // namespace etcd_agent::operations
