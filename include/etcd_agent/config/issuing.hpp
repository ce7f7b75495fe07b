// How the certificates in tls.dir are made. docs/tls.md describes each key.
#pragma once

#include <cstdint>

#include "etcd_agent/config/outbound.hpp"

namespace etcd_agent::config {

struct Magnum {
  std::string url;
  std::string cluster_uuid;
  std::string ca_cert_type;
  std::string auth_url;
  std::string user_id;
  std::string password;
  std::string trust_id;
  ServerTrust trust;
};

// With neither a command nor Magnum, the CA is in tls.dir.
struct Signer {
  Strings command;
  std::optional<Magnum> magnum;
  Duration timeout = 30s;
  Duration retry_for = 5min;

  [[nodiscard]] bool outside() const { return !command.empty() || magnum; }
};

enum class KeyType : std::uint8_t { ecdsa, rsa_2048, rsa_4096 };

struct Issuing {
  Strings extra_names;
  Strings clients;
  KeyType key_type = KeyType::ecdsa;
  Duration validity = 365 * 24h;
  Duration ca_validity = 3650 * 24h;
  bool renew = true;
  Duration renew_before = 90 * 24h;
  Duration warn_before = 30 * 24h;
  Signer signer;
};

}  // namespace etcd_agent::config
