// Small operations on text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace etcd_agent {

using Strings = std::vector<std::string>;

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string_view without_bom(std::string_view text);
[[nodiscard]] std::string lowercase(std::string_view text);
// The pieces point into `text`. split keeps empty ones; words and lines drop them.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::vector<std::string_view> words(std::string_view text);
[[nodiscard]] std::vector<std::string_view> lines(std::string_view text);
[[nodiscard]] std::string join(std::span<const std::string> pieces, std::string_view separator);
[[nodiscard]] std::string replace_all(std::string text, std::string_view from, std::string_view to);

[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);
[[nodiscard]] std::string to_hex(std::string_view bytes);

// "1 key", "2 keys".
[[nodiscard]] std::string count_of(std::int64_t count, std::string_view noun);
// The candidate that `word` is probably a misspelling of.
[[nodiscard]] std::optional<std::string> closest(std::string_view word,
                                                 std::span<const std::string> candidates);
// One word for a POSIX shell.
[[nodiscard]] std::string shell_quote(std::string_view text);
// With control characters escaped, so that it stays one line of a log or terminal.
[[nodiscard]] std::string one_line(std::string_view text);

template <class Range, class Value>
[[nodiscard]] bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

}  // namespace etcd_agent
