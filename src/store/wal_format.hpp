// A WAL segment is a run of frames: 8 bytes of length, a protobuf {1 type, 2 crc, 3 data}, and padding to
// 8 bytes. Each CRC continues the one before it. A length of zero ends the segment.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace etcd_agent::store {

namespace wal {
inline constexpr std::uint64_t metadata_record = 1;
inline constexpr std::uint64_t entry_record = 2;
inline constexpr std::uint64_t state_record = 3;
inline constexpr std::uint64_t crc_record = 4;
inline constexpr std::uint64_t snapshot_record = 5;

// The low 56 bits of the length word are the record's size. If the top bit is set, the three above them
// give the padding.
inline constexpr unsigned padding_shift = 56;
inline constexpr std::uint64_t padded = std::uint64_t{1} << 63U;
}  // namespace wal

// Segments and snapshots are both named "<16 hex digits>-<16 hex digits><suffix>".
inline std::optional<std::pair<std::uint64_t, std::uint64_t>> numbers_in_name(std::string_view name,
                                                                              std::string_view suffix) {
  constexpr std::size_t digits = 16;
  const auto number = [&](std::size_t offset, std::uint64_t& value) {
    const char* const first = name.data() + offset;
    return std::from_chars(first, first + digits, value, 16).ptr == first + digits;
  };
  std::pair<std::uint64_t, std::uint64_t> numbers;
  if (name.size() == (2 * digits) + 1 + suffix.size() && name.ends_with(suffix) && name[digits] == '-' &&
      number(0, numbers.first) && number(digits + 1, numbers.second)) {
    return numbers;
  }
  return std::nullopt;
}

}  // namespace etcd_agent::store
