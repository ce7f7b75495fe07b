// What is wrong on this host, and the command to run next. It needs no daemon, changes no data, and leaves
// the volume to a child, so that a stalled disk is a finding and not a hang.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "etcd_agent/base/json_fwd.hpp"
#include "etcd_agent/config/config.hpp"

namespace etcd_agent::doctor {

enum class Grade : std::uint8_t {
  ok,
  warning,
  problem,  // something needs doing now: etcd is unwell or unprotected, or a start here would fail
};
[[nodiscard]] std::string_view name_of(Grade grade);

struct Finding {
  Grade grade = Grade::ok;
  std::string text;
  std::string check;
  // Both are empty if it is ok.
  std::string cause;  // a word for scripts, such as "disk-stalled"
  std::string next;   // a command
};
void to_json(Json& out, const Finding& finding);

struct Request {
  Path config_file;
  std::string instance;
  bool quick = false;  // do not read the whole database

  // The file's or, if that is broken, the one that starts still use.
  [[nodiscard]] Result<config::Config> usable_config() const;
};

// Causes come before their symptoms, so the first problem is the one to mend first.
[[nodiscard]] std::vector<Finding> examine(const Request& request,
                                           const std::function<void(std::string_view)>& progress);

// The child's part of `examine`, which may block for ever. It prints its findings as it makes them.
// `goal_serial` is the goal's when the examination began.
Result<> examine_volume_here(const Request& request, std::int64_t goal_serial);

// Of what must be the same on both controllers. The parts show where two differ.
struct Fingerprint {
  std::string digest;
  std::map<std::string, std::string> parts;
};
[[nodiscard]] Fingerprint fingerprint_of(const config::Config& config);

// A tar.gz for whoever gives support, readable only by its owner. `report` is what `doctor --json` prints.
Result<> write_bundle(const Request& request, const Json& report, const Path& file);

}  // namespace etcd_agent::doctor
