// Clocks, deadlines, and times as people write them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// On the monotonic clock, which every process shares until the next boot. For deadlines.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// On the calendar, which can jump. For people and for what outlives a boot.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline constexpr Instant never = Instant::max();

[[nodiscard]] Instant now();
[[nodiscard]] WallTime wall_now();

// The time left, as poll(2) wants it.
[[nodiscard]] int poll_timeout(Instant deadline);

// RFC 3339 in UTC, to the second.
[[nodiscard]] std::string format_time(WallTime time);

// RFC 3339, a local "2027-01-02 15:04[:05]", today's "15:04[:05]", "@SECONDS" or "10m ago".
Result<WallTime> parse_time(std::string_view text, WallTime present);

// A part of each day in local time, such as "22:00-04:00".
struct DailyWindow {
  std::chrono::minutes opens{};
  std::chrono::minutes closes{};

  [[nodiscard]] bool contains(WallTime time) const;
  bool operator==(const DailyWindow&) const = default;
};
Result<DailyWindow> parse_window(std::string_view text);

}  // namespace etcd_agent
