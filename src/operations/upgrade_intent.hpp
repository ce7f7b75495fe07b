// The two ends of an upgrade that has touched the live data: it is finished, or it is undone.
#pragma once

#include "etcd_agent/operations/upgrade.hpp"

namespace etcd_agent::operations {

// Until the etcd that was started has made the data its own.
Result<> wait_until_settled(const control::Started& started, Version version);
Result<> end_upgrade_intent(const config::Config& config, Version version);

Result<> undo_upgrade(const config::Config& config, control::Operation& operation, Version from, Version to,
                      const StageReport& report);

}  // namespace etcd_agent::operations
