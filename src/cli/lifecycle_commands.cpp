#include <unistd.h>

#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/daemon/daemon.hpp"
#include "etcd_agent/operations/install.hpp"
#include "etcd_agent/operations/restart.hpp"

namespace etcd_agent::cli {
namespace {

constexpr Duration time_to_start = 10min;
constexpr Duration time_to_stop = 30s;

using Change = std::function<Result<>(const control::Runtime&)>;

// Those who may not write the records ask the daemon, which runs the same command for them.
void add_change(Commands& commands, const std::string& verb, const std::string& summary,
                std::string_view done, const Change& change) {
  commands.add(verb, summary, {}, [=](Invocation& invocation) -> Result<> {
    const control::Runtime runtime(invocation.site());
    const bool is_guest = ::geteuid() != 0 && ::access(runtime.site().runtime_dir.c_str(), W_OK) != 0;
    if (is_guest) {
      TRY(control::ask_daemon(runtime.site(), {{"verb", verb}}, now() + time_to_start));
    } else {
      TRY(change(runtime));
    }
    invocation.print({}, done);
    return {};
  });
}

Change set_paused(bool paused) {
  return [paused](const control::Runtime& runtime) -> Result<> {
    TRY(runtime.set_paused(paused));
    control::record_event(runtime.site(), "pause",
                          paused ? "automatic actions were paused" : "automatic actions were resumed");
    return {};
  };
}

// Starts use the accepted copy, which surprises someone who has just edited the file.
void warn_of_edits(const config::Site& site) {
  if (const auto accepted = config::load_accepted(site.state_dir); accepted && config::is_edited(*accepted)) {
    log::warning("the edits to {} are not in force. Run `etcd-agent reload`, and restart", accepted->file);
  }
}

Result<> reload(const Invocation& invocation) {
  invocation.print({}, TRY(accept_edited_config(invocation)));
  return {};
}

// The operation's end is all of its work.
Result<> end_maintenance(const Invocation& invocation) {
  TRY(control::Operation::begin(TRY(invocation.config()), "hand-back to the HA manager"));
  return {};
}

Result<> run_daemon(Invocation& invocation) {
  std::error_code ignored;
  auto ran = daemon::run(std::filesystem::absolute(invocation.config_file, ignored), invocation.instance);
  invocation.exit_code = !ran && ran.error().number == EINVAL ? control::exit_refused : 0;
  return ran;
}

}  // namespace

Result<std::string> accept_edited_config(const Invocation& invocation) {
  auto reply = control::ask_daemon(invocation.site(), {{"verb", "reload"}}, now() + 3min);
  if (!reply && reply.error().number == ECONNREFUSED) {
    TRY(operations::install(TRY(invocation.config()), false));
    return "the configuration is accepted for the next start; the daemon is not running";
  }
  const Strings pending = TRY(std::move(reply)).value("pending_restart", Strings());
  return pending.empty()
             ? "the configuration is in force"
             : fmt::format("the configuration is accepted; changes to {} await `etcd-agent restart`",
                           join(pending, ", "));
}

void add_lifecycle_commands(Commands& commands) {
  using control::Asker;
  using control::Runtime;
  add_change(
      commands, "start", "Start etcd, and wait until it serves", "etcd serves",
      [](const Runtime& runtime) { return control::start(runtime, Asker::command, now() + time_to_start); });
  add_change(
      commands, "stop", "Stop etcd, and wait until nothing of it is left", "etcd is stopped",
      [](const Runtime& runtime) { return control::stop(runtime, Asker::command, now() + time_to_stop); });
  add_change(commands, "restart", "Restart etcd, through the HA manager if restart.command is set",
             "etcd serves", [](const Runtime& runtime) {
               warn_of_edits(runtime.site());
               return operations::restart(runtime, now() + time_to_start);
             });
  commands.add("reload", "Take up the edited configuration, or keep the old one if it is bad", {}, reload);
  add_change(commands, "pause", "Suspend automatic restarts and upkeep; etcd goes on serving",
             "automatic actions are paused until `etcd-agent resume`", set_paused(true));
  add_change(commands, "resume", "End a pause", "automatic actions are resumed", set_paused(false));
  commands.add("end-maintenance", "Run restart.after_maintenance if it is due", {.hidden = true},
               end_maintenance);
  commands.add("run", "Run the daemon in the foreground", {}, run_daemon);
}

}  // namespace etcd_agent::cli
