// The daemon's control socket: one JSON request and one JSON reply on each connection, a datagram each.
#pragma once

#include <sys/un.h>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/base/time.hpp"
#include "etcd_agent/config/site.hpp"

namespace etcd_agent::control {

inline constexpr std::size_t largest_message = std::size_t{64} * 1024;

Result<sockaddr_un> socket_address(const Path& path);
[[nodiscard]] Path socket_path(const config::Site& site);

// `request` has a "verb". A reply with an "error" becomes a failure. ECONNREFUSED means that no daemon is
// there.
Result<Json> ask_daemon(const config::Site& site, const Json& request, Instant deadline);

}  // namespace etcd_agent::control
