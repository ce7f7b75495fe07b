// The name of the JSON type, without its cost.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace etcd_agent {

using Json = nlohmann::json;

}  // namespace etcd_agent
