// Errors are values. Each says what failed and, where there is one, the next step.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <expected>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace etcd_agent {

using Path = std::filesystem::path;

struct Error {
  std::string message;
  int number = 0;  // errno, when the system gave one
};

template <class T = void>
using Result = std::expected<T, Error>;

template <class... Args>
[[nodiscard]] std::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

// Like fail, followed by the system's text for `number`.
template <class... Args>
[[nodiscard]] std::unexpected<Error> fail_with(int number, fmt::format_string<Args...> format,
                                               Args&&... args) {
  const std::string step = fmt::format(format, std::forward<Args>(args)...);
  return std::unexpected(Error{step + ": " + std::generic_category().message(number), number});
}

template <class... Args>
[[nodiscard]] std::unexpected<Error> fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  return fail_with(errno, format, std::forward<Args>(args)...);
}

// Puts the step that was under way before a failure's message.
template <class T>
[[nodiscard]] Result<T> during(std::string_view step, Result<T> result) {
  if (!result) {
    result.error().message = fmt::format("{}: {}", step, result.error().message);
  }
  return result;
}

}  // namespace etcd_agent

// The value of a Result, or else return its error from the enclosing function.
#define TRY(...) ETCD_AGENT_TRY(ETCD_AGENT_PASTE(tried_, __COUNTER__), __VA_ARGS__)
#define ETCD_AGENT_PASTE(a, b) ETCD_AGENT_JOIN(a, b)
#define ETCD_AGENT_JOIN(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define ETCD_AGENT_TRY(name, ...)                      \
  __extension__({                                      \
    auto name = (__VA_ARGS__);                         \
    if (!name) [[unlikely]] {                          \
      return std::unexpected(std::move(name).error()); \
    }                                                  \
    *std::move(name);                                  \
  })
// NOLINTEND(bugprone-macro-parentheses)

template <>
struct fmt::formatter<etcd_agent::Path> : fmt::formatter<std::string_view> {
  auto format(const etcd_agent::Path& path, format_context& context) const {
    return formatter<std::string_view>::format(path.native(), context);
  }
};
