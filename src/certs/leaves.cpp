#include "leaves.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <array>

#include "etcd_agent/host/name.hpp"

namespace etcd_agent::certs {
namespace {

void add_name(Strings& names, const std::string& name) {
  if (!contains(names, name)) {
    names.push_back(name);
  }
}

Subject listener_subject(const config::Config& config, std::string common_name, std::vector<Url> urls,
                         const std::vector<Url>& advertised) {
  Subject subject{.common_name = std::move(common_name)};
  urls.insert(urls.end(), advertised.begin(), advertised.end());
  for (const Url& url : urls) {
    add_name(subject.names, url.is_wildcard() ? "127.0.0.1" : url.host);
  }
  for (const std::string& name : config.tls.issuing.extra_names) {
    add_name(subject.names, name);
  }
  return subject;
}

Strings interface_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    return {};
  }
  const Handle<ifaddrs, ::freeifaddrs> owner(first);
  Strings addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    // A link-local address comes with its scope, which makes it no plain address.
    if (entry->ifa_addr != nullptr &&
        ::getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0 &&
        is_ip_address(text.data())) {
      addresses.emplace_back(text.data());
    }
  }
  return addresses;
}

}  // namespace

Subject Leaf::subject(const config::Config& config) const {
  Subject full = required;
  if (!for_etcd()) {
    return full;
  }
  Strings own{"localhost", "127.0.0.1", "::1"};
  if (const auto url = parse_url("https://" + host::host_name() + ":1")) {
    own.push_back(url->host);
  }
  if (std::ranges::any_of(role == "server" ? config.etcd.client_urls : config.etcd.peer_urls,
                          &Url::is_wildcard)) {
    std::ranges::copy(interface_addresses(), std::back_inserter(own));
  }
  for (const std::string& name : own) {
    add_name(full.names, name);
  }
  return full;
}

std::vector<Leaf> leaves_of(const config::Config& config) {
  const config::Etcd& etcd = config.etcd;
  std::vector<Leaf> leaves;
  const auto add = [&](const char* role, const std::string& stem, Subject subject) {
    leaves.emplace_back(role, config.tls.dir / (stem + ".crt"), config.tls.dir / (stem + ".key"),
                        std::move(subject));
  };
  add("server", "server",
      listener_subject(config, "etcd-server", etcd.client_urls, etcd.advertise_client_urls));
  add("peer", "peer", listener_subject(config, "etcd-peer", etcd.peer_urls, etcd.advertise_peer_urls));
  // Once etcd's auth is on, the common name is the user.
  add("agent", "client", {.common_name = config.auth.user.empty() ? "root" : config.auth.user});
  for (const std::string& name : config.tls.issuing.clients) {
    add("client", "clients/" + name, {.common_name = name});
  }
  return leaves;
}

bool uses_leaves(const config::Config& config) {
  const config::Tls& tls = config.tls;
  return std::ranges::any_of(leaves_of(config), [&](const Leaf& leaf) {
    return contains(std::array{tls.client.cert_file, tls.peer.cert_file, tls.agent_cert_file},
                    leaf.cert_file);
  });
}

std::optional<WallTime> renewal_time(const config::Config& config, const Leaf& leaf,
                                     const std::optional<Authority>& authority, WallTime present) {
  const config::Issuing& issuing = config.tls.issuing;
  const bool outside = issuing.signer.outside();
  if (outside ? !uses_leaves(config) : !authority || authority->current.certificate.expires() <= present) {
    return std::nullopt;
  }
  if (!is_present(leaf.cert_file)) {
    return present;
  }
  const auto chain = read_certificates(leaf.cert_file);
  if (!chain || (!outside && !authority->issued(chain->front()))) {
    return std::nullopt;
  }
  const Certificate& certificate = chain->front();
  const bool covered = std::ranges::all_of(leaf.required.names,
                                           [&](const std::string& name) { return certificate.covers(name); });
  if (!covered || !is_present(leaf.key_file)) {
    return present;
  }
  if (!outside) {
    const Certificate& ca = authority->current.certificate;
    const bool clock_went_back = certificate.begins() > present && ca.begins() <= present;
    if (!certificate.signed_by(ca) || certificate.common_name() != leaf.required.common_name ||
        clock_went_back) {
      return present;
    }
    if (certificate.expires() >= ca.expires()) {
      return std::nullopt;
    }
  }
  // An outside signer chooses the lifetime, which may be shorter than renew_before.
  const Duration lifetime = certificate.expires() - certificate.begins();
  return certificate.expires() -
         (outside ? std::min(issuing.renew_before, lifetime / 3) : issuing.renew_before);
}

Result<std::optional<host::Account>> etcd_account(const config::Config& config) {
  if (!config.site.under_systemd() || ::geteuid() != 0) {
    return std::nullopt;
  }
  return TRY(during(config.where("service.user"), host::find_account(config.service.user)));
}

}  // namespace etcd_agent::certs
