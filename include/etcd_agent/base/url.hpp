// etcd's URLs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent {

// Where etcd listens or is reached: http or https, a host and a port.
struct Url {
  bool secure = false;
  std::string host;  // an IPv6 address has no brackets here
  std::uint16_t port = 0;

  bool operator==(const Url&) const = default;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_address() const;  // rather than a name
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_wildcard() const;
};

Result<Url> parse_url(std::string_view text);

}  // namespace etcd_agent
