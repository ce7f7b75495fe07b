// The daemon's control socket: one JSON request and one JSON reply on each connection, a datagram each.
#pragma once

#include <array>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/base/time.hpp"
#include "etcd_agent/config/site.hpp"

namespace etcd_agent::control {

inline constexpr std::size_t largest_message = std::size_t{64} * 1024;

// The commands that the daemon runs on behalf of the members of agent.group.
inline constexpr std::array<std::string_view, 5> relayed_verbs{"start", "stop", "restart", "pause", "resume"};

// In place of any earlier socket at `path`, and for this user alone.
Result<Fd> bind_socket(const Path& path, int type);
[[nodiscard]] Path socket_path(const config::Site& site);

// `request` has a "verb". A reply with an "error" becomes a failure. ECONNREFUSED means that no daemon is
// there.
Result<Json> ask_daemon(const config::Site& site, const Json& request, Instant deadline);

}  // namespace etcd_agent::control
