#include "etcd_agent/base/url.hpp"

#include <arpa/inet.h>

#include <array>
#include <optional>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent {
namespace {

// Each address has one spelling, so that addresses compare as text.
std::optional<std::string> canonical_address(const std::string& host) {
  for (const int family : {AF_INET, AF_INET6}) {
    in6_addr address{};
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (::inet_pton(family, host.c_str(), &address) == 1) {
      return ::inet_ntop(family, &address, text.data(), text.size());
    }
  }
  return std::nullopt;
}

}  // namespace

std::string Url::text() const {
  return fmt::format("{}://{}:{}", secure ? "https" : "http", host.contains(':') ? "[" + host + "]" : host,
                     port);
}

bool Url::is_address() const { return canonical_address(host).has_value(); }

bool Url::is_loopback() const {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_address());
}

bool Url::is_wildcard() const { return host == "0.0.0.0" || host == "::"; }

Result<Url> parse_url(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return fail("\"{}\" {}. Write it like https://192.0.2.1:2379 or https://[2001:db8::1]:2379", text, why);
  };
  const std::string lower = lowercase(trim(text));
  Url url{.secure = lower.starts_with("https://")};
  if (!url.secure && !lower.starts_with("http://")) {
    return refuse("does not begin with http:// or https://");
  }
  std::string_view authority = std::string_view(lower).substr(lower.find("//") + 2);
  authority.remove_suffix(authority.ends_with('/') ? 1 : 0);
  const std::size_t colon = authority.rfind(':');
  const auto port =
      colon == std::string_view::npos ? std::nullopt : parse_integer(authority.substr(colon + 1));
  if (!port || *port < 1 || *port > UINT16_MAX) {
    return refuse("does not end in a port from 1 to 65535");
  }
  url.port = static_cast<std::uint16_t>(*port);
  const std::string_view host = authority.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  url.host = bracketed ? host.substr(1, host.size() - 2) : host;
  if (const auto address = canonical_address(url.host); address && (bracketed || !host.contains(':'))) {
    url.host = *address;
  } else if (host.empty() || host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != host.npos) {
    return refuse("has no valid host");
  }
  return url;
}

}  // namespace etcd_agent
