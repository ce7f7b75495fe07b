#include "etcd_agent/host/addresses.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/base/handle.hpp"

namespace etcd_agent::host {
namespace {

// Empty for a name.
Handle<addrinfo, freeaddrinfo> tcp_address(const std::string& address, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = ::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found);
  return Handle<addrinfo, freeaddrinfo>(error == 0 ? found : nullptr);
}

}  // namespace

Port look_at_port(const std::string& address, int port) {
  const auto found = tcp_address(address, port);
  if (!found) {
    return Port::unknown;
  }
  const Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // With this, only a listener is in the way of the bind, and the bind is in no server's way.
  constexpr int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0) {
    return Port::closed;
  }
  return errno == EADDRINUSE ? Port::listening : errno == EADDRNOTAVAIL ? Port::address_away : Port::unknown;
}

bool is_blocked(const std::string& address, int port) {
  if (look_at_port(address, port) != Port::listening) {
    return false;
  }
  const auto found = tcp_address(address, port);
  const Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  constexpr timeval patience{.tv_usec = 100'000};  // the address is this host's own
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return ::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0;
}

std::optional<std::string> missing_address(const std::vector<Url>& urls) {
  const auto missing = std::ranges::find_if(urls, [](const Url& url) {
    return url.is_address() && !url.is_wildcard() && look_at_port(url.host, 0) != Port::closed;
  });
  return missing == urls.end() ? std::nullopt : std::optional(missing->host);
}

}  // namespace etcd_agent::host
