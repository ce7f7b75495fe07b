#include "etcd_agent/policy/space.hpp"

#include <algorithm>

namespace etcd_agent::policy {
namespace {

constexpr std::uint64_t etcd_default_quota = 2 * GiB;
constexpr std::uint64_t least_quota = 16 * MiB;
constexpr std::uint64_t wal_segment = 64 * MiB;
// Five old segments, the current one and the preallocated next.
constexpr std::uint64_t wal_reserve = 7 * wal_segment;
// bbolt grows its file in steps of this, so the file can be that much larger than what the quota counts.
constexpr std::uint64_t growth_step = 16 * MiB;
constexpr std::uint64_t fastest_growth_per_second = 64 * MiB;

std::uint64_t room_for_copy(const SpaceUsage& usage) {
  return usage.in_use + usage.in_use / 10 + growth_step;
}

std::uint64_t percent_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : part * 100 / whole;
}

bool is_worth_defragmenting(const config::Space& rules, const SpaceUsage& usage) {
  const bool large = usage.waste() >= rules.min_waste &&
                     usage.waste() * 100 >= usage.size * static_cast<std::uint64_t>(rules.min_waste_percent);
  const bool pressing = usage.fills(rules.warn_percent) && usage.waste() >= *usage.quota / 5;
  return large || pressing;
}

}  // namespace

std::uint64_t default_quota(std::uint64_t volume_size, std::uint64_t db_file_size) {
  const std::uint64_t usable = volume_size - std::min(wal_reserve, volume_size / 2);
  std::uint64_t quota = std::max(usable / 22 * 10, least_quota);
  // etcd stops a db at the quota, so one this far past it grew under another quota.
  if (db_file_size > quota + 2 * growth_step) {
    quota = db_file_size + db_file_size / 4;
  }
  return std::min(quota / MiB * MiB, etcd_default_quota);
}

std::optional<std::uint64_t> effective_quota(const std::optional<std::string>& flag) {
  const std::int64_t given = parse_integer(flag.value_or("0")).value_or(0);
  if (given < 0) {
    return std::nullopt;
  }
  return given == 0 ? etcd_default_quota : static_cast<std::uint64_t>(given);
}

Result<> check_room_to_defragment(const SpaceUsage& usage) {
  if (!usage.disk) {
    return fail("the volume's free space is not known yet");
  }
  if (usage.disk->free < room_for_copy(usage)) {
    return fail(
        "a defragmentation needs {} free, and the volume has {}. Run `etcd-agent clean`, or enlarge it",
        format_size(room_for_copy(usage)), format_size(usage.disk->free));
  }
  return {};
}

DefragDecision decide_defrag(const config::Space& rules, const SpaceUsage& usage,
                             std::optional<Duration> since_last, bool in_window) {
  if (!is_worth_defragmenting(rules, usage)) {
    return {};
  }
  const std::string waste =
      fmt::format("{} of {} is waste", format_size(usage.waste()), format_size(usage.size));
  const auto held_back = [&](std::string_view why) {
    return DefragDecision{.reason = fmt::format("{}, but {}", waste, why)};
  };
  if (!rules.defrag) {
    return held_back("space.defrag is off");
  }
  if (const auto room = check_room_to_defragment(usage); !room) {
    return held_back(room.error().message);
  }
  if (!in_window) {
    return held_back("space.defrag_window is closed");
  }
  if (since_last && *since_last < rules.defrag_interval) {
    return held_back("the last defragmentation was within space.defrag_interval");
  }
  return {.now = true, .reason = waste};
}

Strings space_warnings(const config::Space& rules, const SpaceUsage& usage) {
  Strings warnings;
  if (usage.fills(rules.warn_percent)) {
    warnings.push_back(
        fmt::format("the database fills {}% of its quota of {}. {}", percent_of(usage.size, *usage.quota),
                    format_size(*usage.quota),
                    usage.waste() >= *usage.quota / 10
                        ? "Run `etcd-agent defrag`"
                        : "Compact its history, delete keys, or raise quota-backend-bytes in [etcd.flags]"));
  }
  if (!usage.disk) {
    return warnings;
  }
  const DiskSpace& disk = *usage.disk;
  const std::uint64_t used = percent_of(disk.total - std::min(disk.free, disk.total), disk.total);
  const std::uint64_t may_grow = usage.quota ? *usage.quota - std::min(usage.size, *usage.quota) : disk.total;
  // A large shared disk may be nearly full, and still hold all that etcd could ever write.
  const bool ample = disk.free >= 2 * (may_grow + room_for_copy(usage)) + wal_reserve;
  if (used >= static_cast<std::uint64_t>(rules.warn_percent) && !ample) {
    warnings.push_back(fmt::format(
        "the volume is {}% full, and etcd exits when it is full. Run `etcd-agent clean`, or enlarge it",
        used));
  } else if (const auto room = check_room_to_defragment(usage); !room) {
    warnings.push_back(room.error().message);
  }
  return warnings;
}

Duration next_look(const config::Space& rules, const SpaceUsage& usage) {
  if (!usage.quota) {
    return rules.check_interval;
  }
  const std::uint64_t headroom = *usage.quota - std::min(usage.size, *usage.quota);
  const Duration to_fill = std::chrono::seconds(headroom / fastest_growth_per_second);
  return std::min(std::max<Duration>(to_fill, 1s), rules.check_interval);
}

Relief after_attempt(const std::optional<Relief>& last, Relief::Outcome outcome, std::int64_t revision,
                     Instant now) {
  const int failures = outcome == Relief::Outcome::cleared ? 0 : (last ? last->failures : 0) + 1;
  return {.outcome = outcome, .ended = now, .revision = revision, .failures = failures};
}

bool may_relieve(const std::optional<Relief>& last, std::int64_t revision, Instant now) {
  if (!last) {
    return true;
  }
  // Under NOSPACE only deletions raise the revision, and only they can make another attempt end differently.
  if (last->outcome == Relief::Outcome::still_full && revision == last->revision) {
    return false;
  }
  return now - last->ended >= std::min<Duration>(2s * (1 << std::min(last->failures, 10)), 10min);
}

}  // namespace etcd_agent::policy
