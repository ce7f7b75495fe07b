// Proving that the data is whole, and that the backups can bring it back. Neither disturbs a running etcd.
#pragma once

#include <optional>

#include "etcd_agent/backup/compare.hpp"
#include "etcd_agent/operations/restore.hpp"

namespace etcd_agent::operations {

struct Verification {
  Path data_dir;
  bool live = false;  // etcd was running, and a snapshot of its db was checked
  std::int64_t revision = 0;
  std::size_t wal_segments = 0;
  backup::Comparison comparison;
  Strings problems;  // empty: the data is sound
};

// Fails if it could not look; what it finds is in the result.
Result<Verification> verify(const config::Config& config, const Progress& progress);

struct Drill {
  backup::Full full;
  std::int64_t revision = 0;
  Strings notes;
};

// Restores the newest chain in the backup directory, starts etcd on the result, and records the proof.
Result<Drill> drill(const config::Config& config, const Progress& progress);

// This host's memory of each check, for the schedule and for `status`.
enum class Check : std::uint8_t { verify, drill };
struct Outcome {
  WallTime time{};
  std::string problem;  // empty: it passed
};
[[nodiscard]] std::optional<Outcome> last_outcome(const config::Site& site, Check check);
// Failures to record are logged.
void record_outcome(const config::Site& site, Check check, const std::string& problem);
void forget_verification(const config::Site& site);

}  // namespace etcd_agent::operations
