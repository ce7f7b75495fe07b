// Consent to a first, empty database.
#pragma once

#include <optional>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::operations {

struct InitPlan {
  Path data_dir;
  std::optional<std::string> sign_of_earlier_database;
};

// Refuses where there is data to serve.
Result<InitPlan> plan_init(const config::Config& config);
// Lets the next start, whoever asks for it, make an empty database.
Result<> init(const config::Config& config);

}  // namespace etcd_agent::operations
