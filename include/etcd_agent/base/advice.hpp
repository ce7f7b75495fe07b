// The next step after a failure that any step can meet, such as a full disk.
#pragma once

#include "etcd_agent/base/error.hpp"

namespace etcd_agent {

// The error's message, as a person should see it.
[[nodiscard]] std::string with_advice(const Error& error);

}  // namespace etcd_agent
