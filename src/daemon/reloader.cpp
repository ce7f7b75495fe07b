#include "reloader.hpp"

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr Duration time_to_install = 80s;

host::Command install_command(const Path& config_file, const config::Site& site) {
  return {.arguments = {host::agent_program(), "--config", config_file, "--instance", site.instance,
                        "install", "--for-daemon"}};
}

}  // namespace

std::string accept_and_install(const Path& config_file, const config::Site& site) {
  return complaints_of(host::run(install_command(config_file, site), time_to_install));
}

Reloader::Reloader(Agent& agent, Path config_file, std::string problem, Callback taken_up)
    : agent_(agent),
      config_file_(std::move(config_file)),
      problem_(std::move(problem)),
      taken_up_(std::move(taken_up)) {}

void Reloader::reload(const Reply& reply) {
  waiting_.push_back(reply);
  if (!child_) {
    begin();
  }
}

void Reloader::begin() {
  const auto finish = [this, replies = std::exchange(waiting_, {})](const std::string& problem) {
    problem_ = problem;
    const auto outcome =
        problem.empty() ? take_up_accepted() : fail("{}\nThe old configuration stays in force", problem);
    agent_.record_event("reload", outcome ? "the configuration was reloaded" : outcome.error().message);
    for (const Reply& reply : replies) {
      reply(outcome);
    }
    child_.reset();
    if (!waiting_.empty()) {
      begin();
    }
  };
  const config::Site& site = agent_.runtime.site();
  if (const auto edited = config::load(config_file_, site.instance); !edited) {
    finish(edited.error().message);
  } else if (edited->site != site) {
    finish(
        "agent.runner, agent.state_dir and agent.runtime_dir change only with etcd and the daemon stopped");
  } else {
    child_ = agent_.run_command(install_command(config_file_, site), {.timeout = time_to_install},
                                [finish](const auto& finished) { finish(complaints_of(finished)); });
  }
}

Result<Json> Reloader::take_up_accepted() {
  agent_.config = TRY(config::load_accepted(agent_.runtime.site().state_dir));
  problem_.clear();
  taken_up_();
  return Json{{"pending_restart", pending_restart()}};
}

Strings Reloader::pending_restart() const {
  const control::Records& records = agent_.situation.records;
  const auto& started = records.launch.started;
  return records.etcd_runs() && started
             ? config::changed_keys(started->settings, config::start_settings(agent_.config))
             : Strings();
}

void Reloader::report(const Report& report) const {
  const Strings pending = pending_restart();
  report.json["pending_restart"] = pending;
  if (!pending.empty()) {
    report.warn(
        fmt::format("changes to {} await a restart of etcd. Run `etcd-agent restart`", join(pending, ", ")));
  }
  report.json["config_error"] = problem_.empty() ? Json() : Json(problem_);
  if (!problem_.empty()) {
    report.warn("the configuration was not accepted: " + problem_);
  }
}

}  // namespace etcd_agent::daemon
