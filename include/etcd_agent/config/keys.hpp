// The configuration's vocabulary, against which the shipped file and the manual are tested.
#pragma once

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::config {

// Dotted and sorted. A table whose keys the user chooses is one entry, and a hook is called NAME.
[[nodiscard]] Strings every_key();

}  // namespace etcd_agent::config
