// Quota, waste and free disk: when to warn, when to defragment, and how often to try to clear NOSPACE.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/config/upkeep.hpp"

namespace etcd_agent::policy {

// The largest quota, up to etcd's own default, that leaves a volume room for the WAL and for the copy that a
// defragmentation makes. A db that is already larger gets some room to grow instead of an alarm.
[[nodiscard]] std::uint64_t default_quota(std::uint64_t volume_size, std::uint64_t db_file_size);
// What etcd makes of a value of --quota-backend-bytes. Empty: it has no quota.
[[nodiscard]] std::optional<std::uint64_t> effective_quota(const std::optional<std::string>& flag);

struct SpaceUsage {
  std::uint64_t size = 0;  // what counts against the quota
  std::uint64_t in_use = 0;
  std::optional<std::uint64_t> quota;
  std::optional<DiskSpace> disk;  // unknown until it has been measured

  [[nodiscard]] std::uint64_t waste() const { return size > in_use ? size - in_use : 0; }
  [[nodiscard]] bool fills(int percent) const { return quota && size > *quota / 100 * percent; }
};

// Fails, with the next step, unless the disk is known to have room for the copy.
Result<> check_room_to_defragment(const SpaceUsage& usage);

struct DefragDecision {
  bool now = false;
  std::string reason;  // empty while the waste is not worth a thought
};
[[nodiscard]] DefragDecision decide_defrag(const config::Space& rules, const SpaceUsage& usage,
                                           std::optional<Duration> since_last, bool in_window);

[[nodiscard]] Strings space_warnings(const config::Space& rules, const SpaceUsage& usage);

// Soon enough that no writer can fill the quota unseen, so an idle etcd with room is rarely asked.
[[nodiscard]] Duration next_look(const config::Space& rules, const SpaceUsage& usage);

// Above this, after compaction and defragmentation, disarming NOSPACE would only bring it back.
inline constexpr int full_percent = 95;
// Below this, as after a restart with a larger quota, the alarm is stale and no history has to go.
inline constexpr int roomy_percent = 75;

// The last attempt to clear NOSPACE.
struct Relief {
  enum class Outcome : std::uint8_t { cleared, still_full, failed };
  Outcome outcome = Outcome::cleared;
  Instant ended{};
  std::int64_t revision = 0;
  int failures = 0;  // in a row, this one included
};
[[nodiscard]] Relief after_attempt(const std::optional<Relief>& last, Relief::Outcome outcome,
                                   std::int64_t revision, Instant now);
[[nodiscard]] bool may_relieve(const std::optional<Relief>& last, std::int64_t revision, Instant now);

}  // namespace etcd_agent::policy
