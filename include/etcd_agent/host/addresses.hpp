// What this host's network stack says of an address that etcd listens on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/base/url.hpp"

namespace etcd_agent::host {

enum class Port : std::uint8_t {
  unknown,       // the address is a name, or the kernel will not say
  address_away,  // the address is not on this host
  closed,
  listening,
};

// Asks the kernel and sends nothing, so neither a firewall nor a hung server changes the answer.
[[nodiscard]] Port look_at_port(const std::string& address, int port);

// Whether something listens there, and yet a connection is refused or gets no answer.
[[nodiscard]] bool is_blocked(const std::string& address, int port);

// The first IP address among these on which no server could listen now.
[[nodiscard]] std::optional<std::string> missing_address(const std::vector<Url>& urls);

}  // namespace etcd_agent::host
