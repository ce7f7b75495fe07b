#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/operations/defrag.hpp"

namespace etcd_agent::cli {
namespace {

Result<> run_defrag(Invocation& invocation, bool without_backup) {
  const auto done = TRY(operations::defragment(
      TRY(invocation.config()), {.dry_run = invocation.dry_run, .without_backup = without_backup}));
  if (done.still_full && !invocation.json) {
    return fail("{}", done.summary);
  }
  invocation.exit_code = done.still_full ? 1 : 0;
  invocation.print({{"summary", done.summary},
                    {"size_before", done.size_before},
                    {"size_after", done.size_after},
                    {"had_alarm", done.had_alarm},
                    {"still_full", done.still_full},
                    {"revision", done.revision}},
                   done.summary);
  return {};
}

}  // namespace

void add_defrag_command(Commands& commands) {
  const auto without_backup = std::make_shared<bool>();
  commands
      .add("defrag", "Give the database's waste back now, and clear NOSPACE if it is raised",
           {.reports = true, .changes = true},
           [=](Invocation& invocation) { return run_defrag(invocation, *without_backup); })
      .add_flag("--without-backup", *without_backup,
                "Under NOSPACE, compact the history without backing it up");
}

}  // namespace etcd_agent::cli
