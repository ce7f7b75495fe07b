// This host's connections to the members. Whoever asks repeatedly keeps one of these, and so spares etcd a
// TLS handshake and a password check for each call.
#pragma once

#include <map>

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/client/http.hpp"
#include "etcd_agent/config/config.hpp"
#include "etcd_agent/policy/membership.hpp"

namespace etcd_agent::cluster {

// To one host. One thread uses a Contact at a time.
class Contact {
 public:
  Contact(const config::Config& config, std::string peer_url, const client::Cancellation* cancellation)
      : config_(config), peer_url_(std::move(peer_url)), cancellation_(cancellation), peer_(cancellation) {}

  // The peer port needs neither a quorum nor a login. `request.url` is the path.
  client::Reply<client::HttpResponse> ask_peer_port(client::HttpRequest request);
  client::Etcd& client_port(const policy::Member& member);

 private:
  const config::Config& config_;
  std::string peer_url_;
  const client::Cancellation* cancellation_;
  client::HttpClient peer_;
  config::Endpoint endpoint_;
  std::optional<client::Etcd> etcd_;
};

class Contacts {
 public:
  // Both must outlive it. The configuration may change between calls.
  explicit Contacts(const config::Config& config, const client::Cancellation* cancellation = nullptr)
      : config_(config), cancellation_(cancellation) {}

  [[nodiscard]] const config::Config& config() const { return config_; }
  Contact& at(const std::string& peer_url);
  client::Etcd& client_port(const policy::Member& member) { return at(member.peer_url).client_port(member); }

 private:
  const config::Config& config_;
  const client::Cancellation* cancellation_;
  std::map<std::string, Contact> contacts_;
};

}  // namespace etcd_agent::cluster
