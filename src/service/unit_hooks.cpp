#include <cstdlib>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/datadir/binaries.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/host/systemd.hpp"
#include "last_words.hpp"
#include "service.hpp"

namespace etcd_agent::service {
namespace {

using policy::Cause;

std::string variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

// Who is stopping the unit, if this end is a stop and not a death.
std::optional<control::Asker> stopper(const control::Runtime& runtime, const control::Records& records) {
  if (!records.wanted()) {
    return records.goal.by;
  }
  if (!runtime.site().under_systemd()) {
    return std::nullopt;
  }
  auto systemd = host::Systemd::connect(now() + 2s);
  const std::string job = systemd ? systemd->job_of(runtime.site().etcd_unit).value_or("") : "";
  if (job != "stop" && job != "restart") {
    return std::nullopt;
  }
  // A reboot does not spend the initial primary's one start.
  return systemd->is_shutting_down().value_or(false) ? control::Asker::role : control::Asker::systemctl;
}

control::Ending explain_end(const control::Runtime& runtime, const control::Launch& launch) {
  if (const auto announced = runtime.ending(); announced && announced->process == launch.process) {
    return *announced;
  }
  const std::string status = variable("EXIT_STATUS");
  if (variable("EXIT_CODE") != "exited") {
    // After an orderly shutdown, etcd ends itself with the signal that it got.
    const bool orderly = status == "TERM" || status == "INT";
    return {.cause = orderly ? Cause::clean_exit : Cause::crash,
            .reason = fmt::format("etcd was killed by SIG{}", status)};
  }
  const bool was_etcd = launch.started && launch.phase != policy::Phase::refused;
  const std::string said = status != "0" && was_etcd ? last_words(*launch.started) : "";
  return {.cause = status == "0" ? Cause::clean_exit : Cause::crash,
          .reason = fmt::format("etcd exited with code {}{}", status, said.empty() ? "" : ": " + said)};
}

}  // namespace

Result<> on_started(const control::Runtime& runtime) {
  const control::Records before = runtime.read();
  const control::Launch& launch = before.launch;
  Result<> remembered;
  if (const auto& started = launch.started) {
    remembered = datadir::note_served(runtime.site().state_dir, started->base_dir,
                                      {started->binary, started->version});
    log::if_failed(datadir::write_version_file(started->data_dir, started->version));
    if (const auto config = config::load_accepted(runtime.site().state_dir)) {
      log::if_failed(datadir::keep_binary(*config, {started->binary, started->version}));
    }
  }
  if (control::is_overdue(before.goal)) {
    return control::withdraw_start(runtime, now() + 5s);
  }
  TRY(runtime.update([&](control::Records& records) {
    if (records.launch.process == launch.process && records.launch.phase == policy::Phase::starting) {
      control::enter(records.launch, policy::Phase::serving, "etcd serves");
      records.launch.served = true;
      records.launch.goal_serial = records.wanted() ? records.goal.serial : launch.goal_serial;
      records.goal.deadline.reset();
    }
  }));
  return remembered;
}

// etcd 3.5 lingers for seconds over open watches. Its WAL is synced before it acknowledges, so a kill loses
// nothing.
Result<> on_stopping(const control::Runtime& runtime) {
  const auto main_process =
      host::identify(static_cast<pid_t>(parse_integer(variable("MAINPID")).value_or(0)));
  if (!main_process) {
    return {};  // it has ended by itself
  }
  const auto noted = runtime.update(
      [](control::Records& records) { control::want_stop(records, control::Asker::systemctl); });
  log::if_failed(noted);
  const control::Records records = noted.value_or(runtime.read());
  return control::end_launched(runtime, records.alive ? records.launch.process : *main_process, 1s);
}

Result<> on_stopped(const control::Runtime& runtime) {
  const control::Records before = runtime.read();
  const auto stopped_by = stopper(runtime, before);
  const control::Ending ending =
      stopped_by
          ? control::Ending{.cause = Cause::stop, .reason = "etcd has been stopped, and is wanted again"}
          : explain_end(runtime, before.launch);
  TRY(runtime.update([&](control::Records& records) {
    if (stopped_by && records.goal.serial == before.goal.serial) {
      control::want_stop(records, *stopped_by);
    }
    if (records.launch.phase != policy::Phase::refused && records.launch.phase != policy::Phase::none) {
      records.launch.cause = ending.cause;
      control::enter(records.launch, policy::Phase::ended, ending.reason);
    }
  }));
  // After a refusal the goal is also "stop", but nobody has asked for the operator's own work to end.
  const bool is_stop =
      stopped_by && before.launch.phase != policy::Phase::refused && runtime.site().under_systemd();
  return is_stop ? control::end_volume_users(runtime, now() + 1s) : Result<>();
}

}  // namespace etcd_agent::service
