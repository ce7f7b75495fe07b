// Mending the data: by itself before a start, where nothing can be lost, and otherwise when asked.
#pragma once

#include "etcd_agent/operations/restore.hpp"

namespace etcd_agent::operations {

// Finishes or undoes the operation that the manifest names, if it names one. Gives whether it did.
Result<bool> settle_intent(const config::Config& config, control::Operation& operation);

struct Remedy {
  enum class Way : std::uint8_t {
    none,     // nothing is wrong
    replay,   // a good db, brought up to date by the intact WAL: nothing is lost
    salvage,  // a good db and what can be read of the WAL, under a new log
    restore,  // the backups
  };
  Way way = Way::none;
  Strings problems;
  std::int64_t revision = 0;        // that the data will have
  std::int64_t known_revision = 0;  // the highest that is recorded anywhere
  Strings consequences;             // sentences: what will happen, and what is lost
  Path kept;
};
[[nodiscard]] std::string_view name_of(Remedy::Way way);

struct RepairRequest {
  bool dry_run = false;
  Progress progress = backup::Workshop{}.progress;
};

// Verifies the data and, if it is damaged, takes the least lossy way once `agree` has accepted it. If etcd
// runs, `agree` is first asked whether it may be stopped, with the problems but no way yet.
Result<Remedy> repair(const config::Config& config, const RepairRequest& request,
                      const std::function<Result<>(const Remedy&)>& agree);

// What a launch runs when it finds an intent or bad data. Fails, with the next step, if etcd must not start.
Result<> recover(const config::Config& config);

}  // namespace etcd_agent::operations
