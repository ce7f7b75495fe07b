#include "etcd_agent/control/status.hpp"

#include <thread>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/mounts.hpp"
#include "etcd_agent/host/systemd.hpp"

namespace etcd_agent::control {
namespace {

using policy::State;

// A separate program makes the probe, so that this one need not load libcurl.
policy::Status probe_once(const Runtime& runtime, Instant deadline) {
  const host::Command command{.arguments = {host::agent_program(), "--accepted", runtime.site().state_dir,
                                            "probe", runtime.site().runtime_dir}};
  const auto output = host::output_of(command, deadline - now());
  const auto report = output ? parse_json(*output) : std::unexpected(output.error());
  return report ? status_in(*report)
                : policy::Status{State::degraded, "cannot probe etcd: " + report.error().message};
}

bool unit_runs_unknown_etcd(const Runtime& runtime, Instant deadline) {
  auto systemd = runtime.site().under_systemd() ? host::Systemd::connect(deadline) : fail("none");
  return systemd && systemd->unit_property(runtime.site().etcd_unit, "ActiveState") == "active";
}

// From the mount table, which a stalled disk does not block.
Json describe_volume(const config::Data& data) {
  Json volume{{"path", data.base_dir}, {"mounted", nullptr}};
  if (data.volume != config::Volume::none) {
    const auto mount = host::find_mount(data.base_dir).value_or(std::nullopt);
    volume["mounted"] = mount.has_value();
    if (mount) {
      volume.update(
          {{"source", mount->source}, {"filesystem", mount->filesystem}, {"read_only", mount->read_only}});
    }
  }
  return volume;
}

Json status_without_daemon(const Runtime& runtime, Instant deadline) {
  const Records records = runtime.read();
  policy::Status status = policy::step({}, {}, records.facts(), now()).status;
  if (status.state == State::running) {
    status = probe_once(runtime, deadline);
  } else if (status.state == State::starting && !records.alive && is_runner_idle(runtime, deadline)) {
    status = {State::stopped, "etcd has ended, and nothing is starting it"};
  } else if (status.state == State::stopped && unit_runs_unknown_etcd(runtime, deadline)) {
    status = {State::degraded, "etcd runs, but the agent has not adopted it. Run `etcd-agent install`"};
  }
  Json report = describe(records, status);
  report["daemon"] = false;
  report["warnings"].push_back("the daemon is away: nothing probes or backs up etcd");
  return report;
}

}  // namespace

Json describe(const Records& records, const policy::Status& status) {
  const Launch& launch = records.launch;
  int restarts = 0;
  for (const auto& [cause, count] : launch.restarts) {
    restarts += cause == policy::name_of(policy::Cause::planned) ? 0 : count;
  }
  Json report{{"state", policy::name_of(status.state)},
              {"reason", status.reason},
              {"goal", records.wanted() ? "run" : "stop"},
              {"pid", records.etcd_runs() ? Json(launch.process.pid) : Json()},
              {"restarts", restarts},
              {"restarts_by_cause", launch.restarts},
              {"paused", records.paused},
              {"operation", records.operation ? Json(records.operation->name) : Json()},
              {"data_dir", nullptr},
              {"daemon", true},
              {"lines", Json::array()},
              {"warnings", Json::array()}};
  if (launch.started) {
    report["data_dir"] = launch.started->data_dir;
    report["version"] = launch.started->version;
    report["endpoint"] = launch.started->endpoint.url;
    report["database"] = launch.started->database;
    report["started_at"] = format_time(launch.started->at);
  }
  const auto add_line = [&](std::string_view label, const std::string& text) {
    report["lines"].push_back(Json::array({label, text}));
  };
  if (launch.started && records.etcd_runs()) {
    const Started& started = *launch.started;
    add_line(
        "etcd",
        fmt::format("{} at {}, pid {}, {} {} ago, {}", started.version.text(), started.endpoint.url,
                    launch.process.pid, started.adopted ? "adopted" : "started",
                    format_duration(std::max(wall_now() - started.at, 0ms)), count_of(restarts, "restart")));
  }
  if (records.goal.want != policy::Goal::none) {
    add_line("goal",
             fmt::format("{}, set by {}", records.wanted() ? "run" : "stop", name_of(records.goal.by)));
  }
  if (records.operation) {
    add_line("operation",
             fmt::format("{} (pid {})", records.operation->name, records.operation->process.pid));
  }
  if (records.paused) {
    report["warnings"].push_back("automatic actions are paused. Run `etcd-agent resume`");
  }
  return report;
}

void describe_configuration(Json& report, const config::Config& config) {
  if (report["data_dir"].is_null()) {
    report["data_dir"] = config.data_dir();
  }
  const std::string_view role = config.role.initial_primary ? "initial primary" : "started by the HA manager";
  report["role"] = config.role.mode == config::Role::Mode::always ? "always running" : role;
  report["volume"] = describe_volume(config.data);
  report["lines"].push_back(Json::array({"role", report["role"]}));
  report["lines"].push_back(Json::array({"data", report["data_dir"]}));
}

policy::Status status_in(const Json& report) {
  const auto* row =
      std::ranges::find(policy::state_table, report.value("state", ""), &policy::StateRow::name);
  return {row == policy::state_table.end() ? State::failed : row->state, report.value("reason", "")};
}

Result<Json> current_status(const Runtime& runtime, Instant deadline) {
  const Instant patience = std::min(deadline, now() + 1s);
  for (;;) {
    auto report = ask_daemon(runtime.site(), {{"verb", "status"}}, std::min(deadline, now() + 2s));
    if (!report && report.error().number == EACCES) {
      return report;
    }
    if (!report) {
      report.emplace(status_without_daemon(runtime, deadline));
    }
    const State state = status_in(*report).state;
    if ((state != State::starting && state != State::stopping) || now() >= patience) {
      return report;
    }
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace etcd_agent::control
