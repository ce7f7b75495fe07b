#pragma once

#include "etcd_agent/control/records.hpp"

namespace etcd_agent::service {

// The error that the run of etcd that has just ended left in its log; empty if it left none.
[[nodiscard]] std::string last_words(const control::Started& started);

}  // namespace etcd_agent::service
