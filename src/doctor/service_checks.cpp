// How etcd and the daemon are doing right now.
#include <array>
#include <thread>

#include "checks.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/control/status.hpp"
#include "etcd_agent/daemon/daemon.hpp"

namespace etcd_agent::doctor {
namespace {

using policy::State;

constexpr std::string_view disk_wait_words = "waiting for its disk";

// What the reason of a probe's verdict means. The first row that matches counts.
struct Symptom {
  std::string_view words;
  std::string_view cause;
  std::string_view next;  // empty: the reason's own
  std::string_view advice;
};

constexpr auto symptom_table = std::to_array<Symptom>({
    {"NOSPACE", "quota", "etcd-agent defrag",
     "If history fills it, a defragmentation compacts it and lifts the alarm"},
    {"CORRUPT", "corrupt-alarm", "etcd-agent verify", ""},
    {"no quorum", "no-quorum", "etcd-agent member list", "A restart would make it worse"},
    {"no leader", "no-quorum", "etcd-agent member list", "A restart would make it worse"},
    {"TLS", "tls", "", ""},
    {"turns the probe away", "auth", "etcd-agent reload", "A restart would not help"},
    {"has left this host", "address-missing", "ip address", ""},
    {"a firewall rule", "firewall", "nft list ruleset",
     "If nftables has none for its port, look at `iptables-legacy-save` and `ip rule`"},
    {"starved of CPU", "cpu-starved", "top", "Find the load, or raise service.cpu_weight"},
    {"it is busy", "busy", "top", "Find the client that loads it"},
    {"it is hung", "hung", "etcd-agent restart", ""},
});

// A debugger or strace stops it too, but only for moments.
bool is_suspended(pid_t pid) {
  for (int look = 0; look < 5; ++look, std::this_thread::sleep_for(50ms)) {
    if (!host::sample_activity(pid).stopped) {
      return false;
    }
  }
  return true;
}

Findings judge_running(const config::Config& config, const policy::Status& status) {
  if (status.reason.contains(disk_wait_words)) {
    return fault(stalled_disk(config),
                 "{}. It goes on once the volume's I/O does; a restart would make it worse", status.reason);
  }
  for (const Symptom& row : symptom_table) {
    if (status.reason.contains(row.words)) {
      return fault({.cause = std::string(row.cause), .next = std::string(row.next)}, "{}{}{}", status.reason,
                   row.advice.empty() ? "" : ". ", row.advice);
    }
  }
  const bool passing = status.reason.contains("is under way") || status.reason.contains("catching up");
  return found(passing ? Grade::warning : Grade::problem, "{}: {}", name_of(status.state), status.reason);
}

Result<Json> ask_for_status(const config::Config& config) {
  return control::ask_daemon(config.site, {{"verb", "status"}}, now() + time_for_a_check);
}

}  // namespace

Findings examine_etcd(const config::Config& config) {
  const control::Runtime runtime(config.site);
  const control::Records records =
      runtime
          .wait_until(now() + 3s,
                      [](const control::Records& seen) { return !seen.etcd_runs() || seen.serving(); })
          .value_or(control::Records{});
  const pid_t pid = records.launch.process.pid;
  if (records.etcd_runs() && is_suspended(pid)) {
    return fault({.cause = "suspended"}, "etcd has been suspended by a signal. Run `kill -CONT {}`", pid);
  }
  // The daemon's verdict can be a few seconds old, but it alone knows probes that the site has set.
  policy::Status status{.state = State::running};
  if (records.etcd_runs()) {
    status = daemon::probe_once(records, config.site.state_dir);
  }
  // Silence means nothing if that etcd has ended meanwhile.
  const control::Records after = runtime.read();
  const bool same_etcd = after.etcd_runs() && after.launch.process == records.launch.process;
  // Nor does it while etcd loads its data; how long that may take is for the startup probe to say.
  const bool loading = !records.serving() && status.reason.starts_with(silence_words) &&
                       !status.reason.contains(disk_wait_words);
  if (status.state == State::running || !same_etcd || loading) {
    status = control::status_in(TRY(control::current_status(runtime, now() + time_for_a_check)));
  }
  const std::string text = fmt::format("{}: {}", name_of(status.state), status.reason);
  switch (status.state) {
    case State::running:
      // One that ends soon after each start serves for part of the time.
      if (const auto ends = std::ranges::count_if(
              after.launch.recent_restarts, [&](Instant at) { return now() - at < config.restart.window; });
          ends > 1) {
        return fault({.cause = "restarting", .grade = Grade::warning},
                     "etcd serves now, but has ended {} times in the last {}", ends,
                     format_duration(config.restart.window));
      }
      [[fallthrough]];
    case State::stopped:
      return found(Grade::ok, "{}", text);
    case State::degraded:
    case State::failed:
      if (same_etcd) {
        return judge_running(config, status);
      }
      return status.state == State::failed
                 ? fault({.cause = "failed", .next = "etcd-agent start"}, "{}", text)
                 : found(Grade::problem, "{}", text);
    case State::waiting:
      return after.launch.awaits_cluster
                 ? fault({.cause = "no-quorum", .next = "etcd-agent member list"}, "{}", text)
                 : fault({.cause = "waiting"}, "{}", text);
    default:
      break;
  }
  if (after.wanted() && after.launch.recent_restarts.size() > 1 && !after.operation) {
    return fault({.cause = "restarting"}, "etcd keeps ending: {}", status.reason);
  }
  return fault({.cause = "in-transit", .next = "etcd-agent status --watch", .grade = Grade::warning}, "{}",
               text);
}

Findings examine_backups(const config::Config& config) {
  const auto report = control::Runtime(config.site).read().serving() ? ask_for_status(config) : fail("idle");
  if (!report) {
    return {};
  }
  const auto text_at = [&](const char* path) {
    const Json::json_pointer pointer(path);
    return report->contains(pointer) && report->at(pointer).is_string()
               ? report->at(pointer).get<std::string>()
               : "";
  };
  if (!config.backup.enabled) {
    return fault({.cause = "backups-off", .grade = Grade::warning},
                 "backup.enabled is false, so no change is saved");
  }
  if (const std::string problem = text_at("/backup/problem"); !problem.empty()) {
    return fault({.cause = "backups-failing"}, "backups are failing: {}", problem);
  }
  if (const std::string problem = text_at("/offsite/error"); !problem.empty()) {
    return fault({.cause = "offsite-failing", .next = "etcd-agent backup mirror"},
                 "off-site backup is failing: {}", problem);
  }
  if (text_at("/backup/state") == "idle") {
    return {};
  }
  if (const std::string problem = text_at("/verify/drill/problem"); !problem.empty()) {
    return fault(
        {.cause = "drill-failed", .next = "etcd-agent backup drill"},
        "the restore drill failed: {}. Only a drill that passes clears this; if the backup is damaged, "
        "run `etcd-agent backup now --full` first",
        problem);
  }
  const std::chrono::seconds lag(report->value(Json::json_pointer("/offsite/lag_seconds"), std::int64_t{0}));
  if (lag > config.offsite.max_lag) {
    return fault({.cause = "offsite-behind", .next = "etcd-agent status", .grade = Grade::warning},
                 "the remote is {} behind. Check the link and offsite.bandwidth", format_duration(lag));
  }
  return found(Grade::ok, "changes are saved in {}", config.backup.dir);
}

Findings examine_manager(const config::Config& config) {
  if (!control::is_manager_held_off(config.site) || control::Runtime(config.site).read().operation) {
    return {};
  }
  return fault(
      {.cause = "manager-held-off",
       .next = "journalctl -u " + config.site.agent_unit,
       .grade = Grade::warning},
      "restart.after_maintenance has yet to succeed, so the HA manager may not be watching etcd. The daemon "
      "keeps trying it");
}

Findings examine_daemon(const config::Config& config) {
  const auto report = ask_for_status(config);
  if (!report && !config.site.under_systemd()) {
    return fail("the daemon does not answer, and only it can start etcd. Run `etcd-agent run`");
  }
  if (!report) {
    // A start on a standby brings the daemon with it.
    const bool needed = control::Runtime(config.site).read().wanted();
    return found(needed ? Grade::problem : Grade::warning,
                 "the daemon does not answer{}. Run `systemctl enable --now {}`",
                 needed ? ", so nothing probes or backs up etcd" : "", config.site.agent_unit);
  }
  if (report->value("paused", false)) {
    return fault({.cause = "paused", .grade = Grade::warning},
                 "the agent is paused, so it would restart nothing. Run `etcd-agent resume`");
  }
  if (const Strings pending = report->value("pending_restart", Strings()); !pending.empty()) {
    return fault({.cause = "pending-restart", .grade = Grade::warning},
                 "changes to {} await `etcd-agent restart`", join(pending, ", "));
  }
  return found(Grade::ok, "it answers, and is not paused");
}

}  // namespace etcd_agent::doctor
