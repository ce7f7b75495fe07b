// Moving the data to the minor version of etcd.binary.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/datadir/layout.hpp"

namespace etcd_agent::operations {

// Told each stage as it begins.
using StageReport = std::function<void(std::string_view)>;

struct UpgradePlan {
  Version from;
  std::vector<datadir::Binary> steps;  // empty: there is nothing to upgrade
  bool serving = false;
  bool is_member = false;  // of a cluster of several
  Strings v2_keys;

  [[nodiscard]] Version to() const { return steps.empty() ? from : steps.back().version; }
  [[nodiscard]] std::string describe() const;
};

// Checks the path, each binary's flags, the v2 store and the room on the volume. Changes nothing.
Result<UpgradePlan> plan_upgrade(const config::Config& config);

// Gives a sentence on what was compared. After a failure the data is at the old version again, or the error
// says why not.
Result<std::string> upgrade(const config::Config& config, control::Operation& operation,
                            const UpgradePlan& plan, const StageReport& report);

// Finishes or undoes an upgrade whose intent is in the manifest, and does nothing if there is none. It may
// leave etcd held down.
Result<> recover_upgrade(const config::Config& config, control::Operation& operation);

// Settles an interrupted operation, as the next start would. With `going_back`, an upgrade is left
// unfinished, since a rollback is the way out of one that can be neither finished nor undone.
Result<> settle_before_version_change(const config::Config& config, bool going_back);

// Whether upgrade.automatic covers an upgrade to `target`. It does not cover one that failed or was rolled
// back.
Result<> check_consent(const config::Config& config, Version target);

struct UpgradeNews {
  std::string notice;  // for `status`; empty while etcd.binary matches the data
  bool consented = false;
};
// The daemon's regular look. It also releases expired backups, and removes what a killed rehearsal left.
Result<UpgradeNews> tend_upgrades(const config::Config& config);

}  // namespace etcd_agent::operations
