// A version change for one member of a cluster. The others serve meanwhile and hold the same data, so there
// is no rehearsal, and until the last has changed, a member goes back just by running its old binary.
#pragma once

#include "etcd_agent/operations/rollback.hpp"

namespace etcd_agent::operations {

Result<RollbackPlan> plan_member_rollback(const config::Config& config, const Path& data_dir,
                                          Version current);

// Waits for its turn. Gives what it did.
Result<std::string> switch_member(const config::Config& config, control::Operation& operation, Version from,
                                  Version to, const StageReport& report);

}  // namespace etcd_agent::operations
