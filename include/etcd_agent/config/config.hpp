// The validated configuration. docs/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/url.hpp"
#include "etcd_agent/config/backup.hpp"
#include "etcd_agent/config/endpoint.hpp"
#include "etcd_agent/config/http.hpp"
#include "etcd_agent/config/integrity.hpp"
#include "etcd_agent/config/issuing.hpp"
#include "etcd_agent/config/offsite.hpp"
#include "etcd_agent/config/settings.hpp"
#include "etcd_agent/config/site.hpp"
#include "etcd_agent/config/upkeep.hpp"

namespace etcd_agent::config {

struct Etcd {
  std::string name = "controller";
  Path binary = "/usr/bin/etcd";
  std::vector<Url> client_urls{{.host = "127.0.0.1", .port = 2379}};
  std::vector<Url> peer_urls{{.host = "127.0.0.1", .port = 2380}};
  std::vector<Url> advertise_client_urls;
  std::vector<Url> advertise_peer_urls;
  bool allow_insecure = false;
  Path log_file;  // empty: the journal
  std::map<std::string, std::string> flags;

  [[nodiscard]] std::vector<Url> listen_urls() const;  // for clients and for peers
};

// One of etcd's two listeners.
struct Transport {
  Path cert_file;
  Path key_file;
  Path ca_file;
  bool require_client_certs = false;
  bool auto_tls = false;
};

struct Tls {
  Path dir = "/etc/etcd-agent/pki";  // holds the files that are not named
  Transport client;
  Transport peer;
  Path agent_cert_file;
  Path agent_key_file;
  Path agent_ca_file;  // what the agent checks etcd's certificate against
  Issuing issuing;
};

struct Auth {
  std::string user;
  Path password_file;
};

enum class Volume : std::uint8_t { drbd, mount, none };

struct Data {
  Path base_dir = "/opt/etcd";
  std::string software_version = "db";
  Path dir;  // existing data that follows no layout
  Volume volume = Volume::drbd;
  std::string drbd_resource;  // to report on while nothing is mounted; empty: guess
  Duration wait = 10s;
};

struct Role {
  enum class Mode : std::uint8_t { initial_primary, always };
  Mode mode = Mode::initial_primary;
  bool initial_primary = false;
};

struct Agent {
  std::string group;  // may use the control socket, besides root
  bool debug = false;
  bool pid_file = true;
};

// How systemd runs etcd.
struct Service {
  std::string user = "etcd";
  int nice = -19;
  std::string io_class = "best-effort";
  int io_priority = 0;
  int oom_score_adjust = -999;
  std::string slice;
  std::optional<int> cpu_weight;
  std::optional<int> io_weight;
  std::optional<int> cpu_quota_percent;
  std::string cpu_affinity;
  std::optional<std::uint64_t> memory_min;
  std::optional<std::uint64_t> memory_high;
  std::optional<std::uint64_t> memory_max;
  std::map<std::string, std::string> environment;
  Duration stop_grace = 100ms;
};

struct Probe {
  Duration delay{};
  Duration period;
  Duration timeout;
  int failures = 1;
  int successes = 1;
  std::string http;  // a path to get, in place of gRPC
  Strings command;   // or a command to run
};

struct Probes {
  Probe startup{.period = 1s, .timeout = 1s, .failures = 30};
  Probe liveness{.period = 1s, .timeout = 1s, .failures = 3};
  Probe readiness{.period = 5s, .timeout = 3s, .failures = 1};
  Duration hang_after = 5s;
  Duration stall_after = 60s;
};

struct Restart {
  enum class Policy : std::uint8_t { always, on_failure, never };
  enum class Owner : std::uint8_t { agent, manager };
  Policy policy = Policy::always;
  Owner owner = Owner::agent;
  Duration backoff = 500ms;
  Duration max_backoff = 30s;
  int budget = 5;
  Duration window = 5min;
  // These ask or tell the HA manager, so that it counts no failure.
  Strings command;
  Strings before_maintenance;
  Strings after_maintenance;
};

struct Cluster {
  std::map<std::string, Url> members;  // their peer URLs, by name
  bool bootstrap = true;

  [[nodiscard]] bool has_several() const { return members.size() > 1; }
};

struct Config {
  Path file;
  Settings settings;  // what the rest was read from
  Site site;
  Etcd etcd;
  Cluster cluster;
  Tls tls;
  Auth auth;
  Data data;
  Role role;
  Agent agent;
  Service service;
  Probes probes;
  Restart restart;
  Http http;
  Metrics metrics;
  Backup backup;
  Verify verify;
  Repair repair;
  Offsite offsite;
  Proxy proxy;
  std::optional<Ready> ready;
  std::map<std::string, Hook> hooks;
  Space space;
  Upgrade upgrade;

  // How the agent reaches the etcd that this configuration starts.
  [[nodiscard]] Endpoint endpoint() const;
  // And, with the same credentials, another member.
  [[nodiscard]] Endpoint endpoint_at(const Url& url) const;
  // Where a first database goes. Once there is one, the manifest decides.
  [[nodiscard]] Path data_dir() const;
  // "file:line: key", to begin an error with.
  [[nodiscard]] std::string where(const std::string& key) const;
};

inline constexpr std::string_view default_file = "/etc/etcd-agent/config.toml";

// Whether etcd would take an environment variable of this name for a flag.
[[nodiscard]] bool is_etcd_setting(std::string_view variable);

// An error lists every problem, one a line.
Result<Config> load(const Path& file, const std::string& instance = "");
Result<Config> interpret(Settings settings, const Path& file);

}  // namespace etcd_agent::config
