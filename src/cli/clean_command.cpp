#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/operations/clean.hpp"

namespace etcd_agent::cli {
namespace {

Result<> run_clean(Invocation& invocation, const std::string& older_than) {
  const config::Config config = TRY(invocation.config());
  const Duration age = TRY(during("--older-than", parse_duration(older_than)));
  const auto leftovers = TRY(operations::find_leftovers(config, age));
  Json report{{"remove", Json::array()}, {"keep", Json::array()}, {"dry_run", invocation.dry_run}};
  Strings plan;
  std::uint64_t bytes = 0;
  for (const operations::Leftover& leftover : leftovers) {
    const bool stays = !leftover.stays_because.empty();
    const std::string& reason = stays ? leftover.stays_because : leftover.what;
    report[stays ? "keep" : "remove"].push_back(
        {{"path", leftover.path}, {"bytes", leftover.bytes}, {"reason", reason}});
    plan.push_back(fmt::format("{:6} {} ({}): {}", stays ? "keep" : "remove",
                               one_line(leftover.path.native()), format_size(leftover.bytes),
                               one_line(reason)));
    bytes += stays ? 0 : leftover.bytes;
  }
  if (report["remove"].empty()) {
    plan.emplace_back("nothing to remove");
  } else if (!invocation.dry_run) {
    TRY(invocation.confirm(join(plan, "\n")));
    TRY(operations::remove_leftovers(config, leftovers, age));
    plan = {fmt::format("removed {}, {} in all", count_of(std::ssize(report["remove"]), "leftover"),
                        format_size(bytes))};
  }
  invocation.print(report, join(plan, "\n"));
  return {};
}

}  // namespace

void add_clean_command(Commands& commands) {
  // Not empty, so that an unset variable in a script is an error and not "of any age".
  const auto older_than = std::make_shared<std::string>("0s");
  commands
      .add("clean", "Remove old releases, and the directories that restores and rollbacks kept",
           {.reports = true,
            .changes = true,
            .risky = true,
            .example = "etcd-agent clean --older-than 7d --yes"},
           [=](Invocation& invocation) { return run_clean(invocation, *older_than); })
      .add_option("--older-than", *older_than, "Only what was last written longer ago than this")
      ->type_name("DURATION");
}

}  // namespace etcd_agent::cli
