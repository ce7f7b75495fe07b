// Settings as the files give them, before they have a meaning.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::config {

struct Value {
  enum class Kind : std::uint8_t { text, integer, decimal, boolean, list };
  Kind kind = Kind::text;
  std::string text;  // a decimal as it was typed
  Strings items;
  std::string origin;  // file:line
};

// By dotted key, such as "etcd.name".
using Settings = std::map<std::string, Value>;

// The file, then the *.toml files in config.d beside it in name order. Later keys replace earlier ones.
Result<Settings> read_settings(const Path& file);
// The same, skipping each line that does not parse on its own.
[[nodiscard]] Settings salvage_settings(const Path& file);
Result<Settings> parse_settings(std::string_view toml, const Path& name);

}  // namespace etcd_agent::config
