#include "etcd_agent/policy/restart.hpp"

#include <array>

#include "etcd_agent/base/units.hpp"

namespace etcd_agent::policy {

std::string_view name_of(Cause cause) {
  constexpr std::array names{"stop", "planned", "hang", "crash", "exit"};
  return names.at(std::to_underlying(cause));
}

std::optional<std::string> rule_against_restart(const config::Restart& rules, Cause cause) {
  using Policy = config::Restart::Policy;
  if (rules.owner == config::Restart::Owner::manager) {
    return "restart.owner leaves the restart to the HA manager";
  }
  if (rules.policy == Policy::never || (rules.policy == Policy::on_failure && cause == Cause::clean_exit)) {
    return "restart.policy forbids a restart; run `etcd-agent restart`";
  }
  return std::nullopt;
}

RestartPlan plan_restart(const config::Restart& rules, Cause cause, std::span<const Instant> earlier,
                         Instant now) {
  RestartPlan plan;
  std::ranges::copy_if(earlier, std::back_inserter(plan.recent),
                       [&](Instant at) { return now - at < rules.window; });
  if (cause == Cause::planned) {
    return plan;
  }
  plan.refusal = rule_against_restart(rules, cause);
  if (!plan.refusal && std::ssize(plan.recent) >= rules.budget) {
    plan.refusal = fmt::format("the budget of {} in {} is spent; mend the cause, then run `etcd-agent start`",
                               count_of(rules.budget, "restart"), format_duration(rules.window));
  }
  if (plan.refusal) {
    return plan;
  }
  for (std::size_t restarts = 0; restarts < plan.recent.size(); ++restarts) {
    plan.delay = std::min(restarts == 0 ? rules.backoff : 2 * plan.delay, rules.max_backoff);
  }
  plan.recent.push_back(now);
  return plan;
}

}  // namespace etcd_agent::policy
