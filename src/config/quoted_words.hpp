// Splits a command line as a shell or systemd would, and expands nothing.
#pragma once

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::config {

// A quote that is never closed lasts to the end; `has_open_quote` tells of one.
[[nodiscard]] Strings quoted_words(std::string_view line, std::string_view more_blanks = "");
[[nodiscard]] bool has_open_quote(std::string_view line);

}  // namespace etcd_agent::config
