// What the agent tells the outside, and how it gets there. docs/provisioning.md describes each key.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/time.hpp"

namespace etcd_agent::config {

// Never used to reach etcd.
struct Proxy {
  bool configured = false;  // if not, the environment's variables count
  std::string http;
  std::string https;
  std::string no_proxy;

  bool operator==(const Proxy&) const = default;
  // For a command that makes requests of its own.
  [[nodiscard]] std::map<std::string, std::string> variables() const;
};

// Whom to believe at an https URL.
struct ServerTrust {
  Path ca_file;  // empty: the system's authorities
  bool verify = true;

  bool operator==(const ServerTrust&) const = default;
};

// A command to run, or else a URL to post to. The URL and the headers may hold secrets.
struct Recipient {
  Strings command;
  std::string url;
  std::map<std::string, std::string> headers;
  ServerTrust trust;
  Duration timeout = 10s;

  bool operator==(const Recipient&) const = default;
};

struct Hook {
  Recipient recipient;
  Strings states;  // empty: all

  bool operator==(const Hook&) const = default;
};

struct Ready {
  Recipient recipient;
  Duration retry_for = 1h;
  std::optional<Duration> fail_after;

  bool operator==(const Ready&) const = default;
};

}  // namespace etcd_agent::config
