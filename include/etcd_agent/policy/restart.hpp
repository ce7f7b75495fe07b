// Whether and when etcd is started again after it ended.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::policy {

enum class Cause : std::uint8_t {
  stop,        // someone stopped the unit
  planned,     // the agent ended it, for a restart or for maintenance
  hang,        // the agent killed it
  crash,       // a failure exit, or a signal other than SIGTERM and SIGINT
  clean_exit,  // it left in good order, though nobody told the agent
};
[[nodiscard]] std::string_view name_of(Cause cause);

// Why the configuration rules out a restart, whatever the budget.
[[nodiscard]] std::optional<std::string> rule_against_restart(const config::Restart& rules, Cause cause);

struct RestartPlan {
  std::optional<std::string> refusal;  // why there is no restart
  Duration delay{};
  std::vector<Instant> recent;  // the restarts that now count against the budget
};

[[nodiscard]] RestartPlan plan_restart(const config::Restart& rules, Cause cause,
                                       std::span<const Instant> earlier, Instant now);

}  // namespace etcd_agent::policy
