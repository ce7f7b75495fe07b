#include "etcd_agent/base/version.hpp"

#include "etcd_agent/base/text.hpp"

namespace etcd_agent {

Result<Version> parse_version(std::string_view text) {
  std::string_view numbers = trim(text);
  numbers.remove_prefix(numbers.starts_with('v') ? 1 : 0);
  const auto parts = split(numbers.substr(0, numbers.find_first_of("-+~")), '.');
  std::vector<int> values;
  for (const std::string_view part : parts) {
    if (const auto value = parse_integer(part); value && *value < 10000) {
      values.push_back(static_cast<int>(*value));
    }
  }
  if (values.size() != parts.size() || values.size() < 2 || values.size() > 3) {
    return fail("\"{}\" is not a version. Write it like 3.5 or 3.5.30", text);
  }
  values.push_back(0);
  return Version{values[0], values[1], values[2]};
}

std::string_view agent_version() { return ETCD_AGENT_VERSION; }

}  // namespace etcd_agent
