// backup.remote and the [offsite] table. docs/offsite.md describes each key.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "etcd_agent/base/time.hpp"

namespace etcd_agent::config {

// A place as rclone names it: "NAME:path", ":backend,option=value:path", or a directory.
struct RemoteName {
  std::string name;     // empty for a directory
  std::string options;  // with their leading comma; they may hold secrets
  std::string path;

  bool operator==(const RemoteName&) const = default;
  [[nodiscard]] std::string text() const { return name.empty() ? path : name + options + ":" + path; }
  // Fit for a log.
  [[nodiscard]] std::string shown() const { return name.empty() ? path : name + ":" + path; }
};

// Nothing unless the text has a remote's name and a colon.
[[nodiscard]] std::optional<RemoteName> parse_remote(std::string_view text);

struct Offsite {
  // With `rclone`, the remote is defined in rclone's own configuration.
  enum class Provider : std::uint8_t { rclone, s3, azure, gcs, swift };

  std::optional<RemoteName> remote;
  Provider provider = Provider::rclone;
  std::string endpoint;
  std::string region;
  Path credentials;
  bool instance_metadata = false;
  std::map<std::string, std::string> options;

  Path rclone = "rclone";
  Path rclone_config;
  Path passphrase_file;
  Path ca_file;
  std::uint64_t bandwidth = 0;  // bytes a second; 0: no limit

  std::string host;  // empty: this host's name
  Duration max_lag = 30s;
  Duration timeout = 30s;
  int keep = 12;
  Duration min_age{};

  bool operator==(const Offsite&) const = default;
};

}  // namespace etcd_agent::config
