// Rebuilding the live data for an older etcd: the work of a rollback, and of undoing a failed upgrade.
#pragma once

#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/operations/upgrade.hpp"

namespace etcd_agent::operations {

struct StepBack {
  datadir::Binary binary;
  bool accept_loss = false;
  bool upgrade_failed = false;  // so where the present data differs from the backup, it is the one in error
};

struct SteppedBack {
  std::int64_t revision = 0;
  std::string source;
  Path kept;
  Strings notes;  // what was not carried over
};

// etcd must be down, under an Operation. The present directory is only read, and is kept.
Result<SteppedBack> step_back(const config::Config& config, const StepBack& request,
                              const StageReport& report);

// The chain that was pinned when this database left `series`, if this host still has it.
[[nodiscard]] std::optional<backup::Chain> chain_before_upgrade(const config::Config& config,
                                                                const datadir::Identity& identity,
                                                                Version series);

// What no rebuilt directory can hold.
[[nodiscard]] Strings foreseen_losses(const Path& data_dir);
// Fails unless there are none.
Result<> refuse_losses(const Strings& losses);

}  // namespace etcd_agent::operations
