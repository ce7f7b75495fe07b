// The [http] and [metrics] tables. docs/http.md and docs/monitoring.md describe each key.
#pragma once

#include <optional>

#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/url.hpp"

namespace etcd_agent::config {

struct Http {
  std::optional<Url> listen;  // its host is an address
  Path cert_file;
  Path key_file;
  Path ca_file;  // a client with a certificate from this CA may use the routes that act
  int max_connections = 32;
  Duration idle_timeout = 10s;

  bool operator==(const Http&) const = default;
};

struct Metrics {
  Path textfile;
  Duration interval = 15s;

  bool operator==(const Metrics&) const = default;
};

}  // namespace etcd_agent::config
