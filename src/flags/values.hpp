// The values of flags that etcd parses and then dies on, so that having it parse them proves nothing.
#pragma once

#include <string>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::flags {

// `value` as etcd spells it, or what is wrong with it. `name` is a plain name.
Result<std::string> value_for_etcd(std::string_view name, const std::string& value);

}  // namespace etcd_agent::flags
