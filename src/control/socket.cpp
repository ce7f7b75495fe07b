#include "etcd_agent/control/socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::control {

namespace {

Result<sockaddr_un> socket_address(const Path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path) {
    return fail("{} is too long for a socket. Choose a shorter agent.runtime_dir", path);
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  return address;
}

}  // namespace

Path socket_path(const config::Site& site) { return site.runtime_dir / "control"; }

Result<Fd> bind_socket(const Path& path, int type) {
  const sockaddr_un address = TRY(socket_address(path));
  TRY(remove_file(path));
  Fd socket(::socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // On Linux the file takes the socket's mode, so there is no moment when others could connect.
  if (::fchmod(socket.get(), 0600) != 0 ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return fail_errno("cannot listen on {}", path);
  }
  return socket;
}

Result<Json> ask_daemon(const config::Site& site, const Json& request, Instant deadline) {
  const sockaddr_un address = TRY(socket_address(socket_path(site)));
  const Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  // While other clients fill the daemon's queue, connect waits for a place.
  const auto patience = std::clamp<Duration>(deadline - now(), 1ms, 1min);
  const timeval limit{.tv_sec = patience / 1s, .tv_usec = patience % 1s / 1us};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == EACCES) {
      return fail_errno("only root and the members of agent.group may ask the agent");
    }
    if (errno == EAGAIN) {
      return fail_with(ETIMEDOUT, "the agent's daemon does not answer");
    }
    return fail_with(errno == ENOENT ? ECONNREFUSED : errno, "the agent's daemon is not running");
  }
  std::string message = json_text(request);
  if (::send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL) < 0) {
    return fail_errno("cannot ask the agent's daemon");
  }
  if (!wait_readable(socket.get(), deadline)) {
    return fail_with(ETIMEDOUT, "the agent's daemon does not answer");
  }
  message.resize(largest_message);
  message.resize(read_some(socket.get(), message).value_or(0));
  if (message.empty()) {
    return fail_with(ECONNRESET, "the agent's daemon went away");
  }
  Json reply = TRY(parse_json(message));
  if (reply.contains("error") && reply["error"].is_string()) {
    return fail("{}", reply["error"].get<std::string>());
  }
  return Result<Json>(std::in_place, std::move(reply));
}

}  // namespace etcd_agent::control
