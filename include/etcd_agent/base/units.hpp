// Durations and sizes as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/time.hpp"

namespace etcd_agent {

inline constexpr std::uint64_t KiB = 1024;
inline constexpr std::uint64_t MiB = 1024 * KiB;
inline constexpr std::uint64_t GiB = 1024 * MiB;

// "500ms", "5s", "1h 30m", "2 days".
Result<Duration> parse_duration(std::string_view text);
// "4GiB", "500 MB", "1024". As in systemd, a bare K, M or G is a power of 1024.
Result<std::uint64_t> parse_size(std::string_view text);

[[nodiscard]] std::string format_duration(Duration duration);
[[nodiscard]] std::string format_size(std::uint64_t bytes);

}  // namespace etcd_agent
