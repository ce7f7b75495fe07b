#pragma once

#include <string>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::config {

// How the agent reaches one etcd. It names secrets' files and never holds a secret, so it may be stored.
struct Endpoint {
  std::string url;
  Path ca_file;
  Path cert_file;
  Path key_file;
  bool verify_server = true;  // false only for auto-TLS, whose certificate nobody signed
  std::string user;
  Path password_file;

  bool operator==(const Endpoint&) const = default;
};

}  // namespace etcd_agent::config
