#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/operations/defrag.hpp"

namespace etcd_agent::cli {
namespace {

Result<> run_defrag(Invocation& invocation, operations::DefragRequest request) {
  request.dry_run = invocation.dry_run;
  const auto done = TRY(operations::defragment(TRY(invocation.config()), request));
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
  const auto request = std::make_shared<operations::DefragRequest>();
  CLI::App& command =
      commands.add("defrag", "Give the database's waste back now, and clear NOSPACE if it is raised",
                   {.reports = true, .changes = true},
                   [=](Invocation& invocation) { return run_defrag(invocation, *request); });
  command.add_flag("--without-backup", request->without_backup,
                   "Under NOSPACE, compact the history without backing it up");
  command.add_flag("--keep-nospace", request->keep_nospace)->group("");  // the daemon's
}

}  // namespace etcd_agent::cli
