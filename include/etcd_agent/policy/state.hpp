// The states that the agent reports, and what each tells a manager.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace etcd_agent::policy {

enum class State : std::uint8_t {
  stopped,
  waiting,
  starting,
  stopping,
  running,
  degraded,
  maintenance,
  failed
};

struct StateRow {
  State state;
  std::string_view name;
  int lsb_status;
  std::string_view meaning;
};

// A hung etcd must give 4: with 1, 2 or 3, StarlingX SM starts it again without stopping it first.
inline constexpr std::array<StateRow, 8> state_table{{
    {State::stopped, "stopped", 3, "no process, and none wanted"},
    {State::waiting, "waiting", 3, "wanted, but the volume or the listen address is not there yet"},
    {State::starting, "starting", 0, "on its way up, or about to be restarted"},
    {State::stopping, "stopping", 0, "on its way down"},
    {State::running, "running", 0, "answers, and commits writes"},
    {State::degraded, "degraded", 0, "alive, and a restart would not help"},
    {State::maintenance, "maintenance", 0, "wanted, and down for a restore, repair or upgrade"},
    {State::failed, "failed", 4, "restart budget spent, start refused, or stalled past the long deadline"},
}};

[[nodiscard]] constexpr const StateRow& row_of(State state) {
  return state_table.at(std::to_underlying(state));
}
[[nodiscard]] constexpr std::string_view name_of(State state) { return row_of(state).name; }

struct Status {
  State state = State::stopped;
  std::string reason;

  bool operator==(const Status&) const = default;
};

}  // namespace etcd_agent::policy
