// The log: the journal under systemd, standard error elsewhere. Safe from any thread.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

namespace etcd_agent::log {

enum class Level : std::uint8_t { debug, info, warning, error };

// Until this is called, lines go to standard error as they are.
void open(std::string_view program, Level least);
void write(Level level, std::string_view message);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

// For a step whose failure should be seen but must not stop the rest. Gives whether it worked.
template <class Outcome>
bool if_failed(const Outcome& result) {
  if (!result) {
    write(Level::warning, result.error().message);
  }
  return result.has_value();
}

// Sets a journal field, such as ETCD_AGENT_STATE, on every later line.
void set_field(std::string_view name, std::string_view value);

}  // namespace etcd_agent::log
