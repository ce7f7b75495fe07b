// Turns an existing etcd set-up into a configuration. It reads no file and runs nothing itself.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::config {

// What the imported file leaves unsaid. The defaults describe a host that has nothing.
struct Surroundings {
  std::string unit_text;  // etcd.service, then its drop-ins
  bool unit_enabled = false;
  std::string host_name;
  Path data_dir;  // given by the operator; it wins over the file's

  // What is mounted exactly there.
  std::function<Volume(const Path&)> volume_at = [](const Path&) { return Volume::none; };
  // The user that owns it; empty if it is missing.
  std::function<std::string(const Path&)> owner_of = [](const Path&) { return std::string(); };
  // Whether this etcd program has the flag; true if that cannot be told.
  std::function<bool(const Path&, const std::string&)> has_flag = [](const Path&, const std::string&) {
    return true;
  };
};

struct ImportNote {
  enum class Kind : std::uint8_t { dropped, changed, assumed };
  Kind kind = Kind::dropped;
  std::string key;     // as the imported file has it, or ours for an assumption
  std::string origin;  // file:line; empty for an assumption
  std::string why;
};
[[nodiscard]] std::string_view name_of(ImportNote::Kind kind);

struct Imported {
  std::string toml;
  Config config;         // what that text means
  Strings former_flags;  // each setting of the old set-up, as "--name=value"
  std::vector<ImportNote> notes;
};

// `text` is an environment file, etcd's YAML configuration, a unit or a static pod's manifest, and `file` its
// full path.
Result<Imported> import_setup(std::string_view text, const Path& file, const Surroundings& host);

}  // namespace etcd_agent::config
