// Returning to the minor version before the last upgrade, with the writes made since.
#pragma once

#include "etcd_agent/operations/upgrade.hpp"

namespace etcd_agent::operations {

struct RollbackPlan {
  Version from;
  datadir::Binary binary;
  std::string source;  // what the data will be built from
  Strings losses;      // those that are known before etcd is down

  [[nodiscard]] std::string describe() const;
};

// Changes nothing.
Result<RollbackPlan> plan_rollback(const config::Config& config);

// Refuses, saying what would be lost, unless all is carried over or `accept_loss` is set. Gives what it did.
Result<std::string> roll_back(const config::Config& config, control::Operation& operation,
                              const RollbackPlan& plan, bool accept_loss, const StageReport& report);

}  // namespace etcd_agent::operations
