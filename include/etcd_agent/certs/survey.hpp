// What the certificates of a configuration are, and what is wrong with them. It only reads local files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::certs {

enum class Severity : std::uint8_t {
  warning,
  broken,  // connections fail
  fatal,   // etcd does not start
};

struct Problem {
  Severity severity = Severity::warning;
  Path file;
  std::string text;  // names the file, and the next step
};

struct Entry {
  std::string role;  // ca, server, peer, agent or client
  Path file;
  std::string subject;
  std::string fingerprint;  // SHA-256
  Strings names;
  WallTime expires{};
  std::optional<WallTime> renews;  // if the agent will
};

struct Survey {
  std::vector<Entry> entries;
  std::vector<Problem> problems;  // the worst first
};

[[nodiscard]] Survey survey(const config::Config& config, WallTime present = wall_now());
// Why TLS with etcd fails, if a file explains it.
[[nodiscard]] std::optional<std::string> explain_failure(const config::Config& config);
// Every file that a survey reads; none where TLS is not in use.
[[nodiscard]] std::vector<Path> surveyed_files(const config::Config& config);

void to_json(Json& out, const Survey& survey);

}  // namespace etcd_agent::certs
