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

// Of a CA change.
enum class Stage : std::uint8_t { steady, begun, switched };
[[nodiscard]] std::string_view name_of(Stage stage);
[[nodiscard]] std::string_view meaning_of(Stage stage);
// The word after `certs rotate` that comes next.
[[nodiscard]] std::string_view step_after(Stage stage);

struct Survey {
  Stage stage = Stage::steady;
  std::optional<WallTime> next_renewal;  // of a missing certificate too
  std::vector<Entry> entries;
  std::vector<Problem> problems;  // the worst first
};

[[nodiscard]] Survey survey(const config::Config& config, WallTime present = wall_now());
// Why TLS with etcd fails, if a file explains it.
[[nodiscard]] std::optional<std::string> explain_failure(const config::Config& config);
// While none of these changes, only the time can change a survey.
[[nodiscard]] std::vector<Path> surveyed_files(const config::Config& config);

void to_json(Json& out, const Survey& survey);

}  // namespace etcd_agent::certs
