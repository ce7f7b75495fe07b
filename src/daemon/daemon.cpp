// Puts the daemon together, and keeps its configuration current.
#include "etcd_agent/daemon/daemon.hpp"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "control_server.hpp"
#include "duties.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/control/status.hpp"
#include "footprint.hpp"
#include "process_runner.hpp"
#include "supervisor.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr Duration time_to_install = 80s;

// In a child, because adopting a running etcd touches the volume.
host::Command install_command(const Path& config_file, const config::Site& site) {
  return {.arguments = {host::agent_program(), "--config", config_file, "--instance", site.instance,
                        "install", "--for-daemon"}};
}

// All that it said, since a configuration's problems come one a line.
std::string failure_of(const Result<host::Finished>& finished) {
  const auto result = finished ? finished->result("etcd-agent") : std::unexpected(finished.error());
  if (result) {
    return "";
  }
  return finished && !finished->errors.empty() ? std::string(trim(finished->errors).substr(0, 8000))
                                               : result.error().message;
}

// For quick-status. A state in transit is left to the helper, which waits for its outcome.
Result<Json> lsb_status(const policy::Status& status) {
  if (status.state == policy::State::starting || status.state == policy::State::stopping) {
    return fail("etcd is {}", policy::name_of(status.state));
  }
  const policy::StateRow& row = policy::row_of(status.state);
  return Result<Json>(std::in_place,
                      fmt::format("{} {}: {}", row.lsb_status, row.name, one_line(status.reason)));
}

class Daemon {
 public:
  Daemon(config::Config config, Path config_file, host::Changes record_changes)
      : config_file_(std::move(config_file)),
        agent_(loop_, std::move(config)),
        supervisor_(agent_, std::move(record_changes), [this] { update_duties(); }),
        server_(loop_, control::socket_path(agent_.runtime.site()), std::bind_front(&Daemon::handle, this)) {
    agent_.full_status = [this] { return status(); };
    agent_.update_duties = [this] { update_duties(); };
    agent_.probe_now = [this] { supervisor_.probe_now(); };
  }

  Result<> run(const std::string& config_problem, bool accepted) {
    TRY(server_.listen());
    log::if_failed(server_.admit_group(agent_.config.agent.group));
    config_problem_ = config_problem;
    supervisor_.set_install_problem(accepted ? "" : config_problem);
    const std::array signals{loop_.on_signal(SIGTERM, [this] { loop_.stop(); }),
                             loop_.on_signal(SIGINT, [this] { loop_.stop(); }),
                             loop_.on_signal(SIGHUP, [this] { reload([](const auto&) {}); })};
    supervisor_.refresh();
    duties_ = make_duties(agent_);
    if (agent_.runtime.site().runner == config::Runner::process) {
      duties_.push_back(TRY(make_process_runner(agent_)));
    }
    update_duties();
    let_role_go_first();
    feed_watchdog();
    ::sd_notify(0, "READY=1");
    const Subscription settled = loop_.after(3s, shed_start_up_memory);
    loop_.run();
    ::sd_notify(0, "STOPPING=1");
    return {};
  }

 private:
  void update_duties() const {
    for (const auto& duty : duties_) {
      duty->update();
    }
  }

  // A manager's start that followed ours at once could overtake the role's, and may not make a first
  // database.
  void let_role_go_first() const {
    const Situation& situation = agent_.situation;
    if (agent_.runtime.site().runner == config::Runner::systemd && !situation.records.wanted() &&
        situation.status.state == policy::State::starting) {
      log::if_failed(agent_.runtime.wait_until(now() + 10s, [](const control::Records& records) {
        return records.launch.phase != policy::Phase::none || records.goal.want == policy::Goal::stop;
      }));
    }
  }

  void feed_watchdog() {
    if (std::uint64_t microseconds = 0; ::sd_watchdog_enabled(0, &microseconds) > 0) {
      ::sd_notify(0, "WATCHDOG=1");
      watchdog_ = loop_.after(Duration(microseconds / 1000 / 3), [this] { feed_watchdog(); });
    }
  }

  void handle(const std::string& verb, const Json& request, const Reply& reply) {
    supervisor_.refresh();  // the caller may have just changed a record
    if (verb == "ping") {
      reply(Json::object());
    } else if (verb == "status") {
      reply(status());
    } else if (verb == "lsb-status") {
      reply(lsb_status(agent_.situation.status));
    } else if (verb == "reload") {
      reload(reply);
    } else if (verb == "take-up-accepted") {
      reply(take_up_accepted());
    } else if (contains(control::relayed_verbs, verb)) {
      relay(verb, reply);
    } else if (std::ranges::none_of(duties_,
                                    [&](const auto& duty) { return duty->handle(verb, request, reply); })) {
      reply(fail("the daemon knows no request \"{}\"", one_line(verb)));
    }
  }

  // For the members of agent.group, who may not write the records themselves.
  void relay(const std::string& verb, const Reply& reply) {
    constexpr std::size_t most_at_once = 8;
    // A stop has places of its own, so it is turned away only while other stops are doing its work.
    if (relayed_.size() >= (verb == "stop" ? 2 * most_at_once : most_at_once)) {
      reply(fail("{} requests are under way already. Try again when they have ended", relayed_.size()));
      return;
    }
    const auto slot = relayed_.emplace(relayed_.end());
    *slot = agent_.run_verb({verb}, {.timeout = 15min}, [this, slot, reply](const auto& finished) {
      const std::string problem = failure_of(finished);
      reply(problem.empty() ? Result<Json>(Json::object()) : fail("{}", problem));
      relayed_.erase(slot);
    });
  }

  // Requests that come during a reload share the next one, since the file may have changed again.
  void reload(const Reply& reply) {
    next_reload_.push_back(reply);
    if (!reloading_) {
      begin_reload();
    }
  }

  void begin_reload() {
    const auto finish = [this, replies = std::exchange(next_reload_, {})](const std::string& problem) {
      config_problem_ = problem;
      const auto outcome =
          problem.empty() ? take_up_accepted() : fail("{}\nThe old configuration stays in force", problem);
      agent_.record_event("reload", outcome ? "the configuration was reloaded" : outcome.error().message);
      for (const Reply& reply : replies) {
        reply(outcome);
      }
      reloading_.reset();
      if (!next_reload_.empty()) {
        begin_reload();
      }
    };
    if (const auto edited = config::load(config_file_, agent_.runtime.site().instance); !edited) {
      finish(edited.error().message);
    } else if (edited->site != agent_.runtime.site()) {
      finish(
          "agent.runner, agent.state_dir and agent.runtime_dir change only with etcd and the daemon stopped");
    } else {
      reloading_ = agent_.run_command(install_command(config_file_, agent_.runtime.site()),
                                      {.timeout = time_to_install},
                                      [finish](const auto& finished) { finish(failure_of(finished)); });
    }
  }

  Result<Json> take_up_accepted() {
    agent_.config = TRY(config::load_accepted(agent_.runtime.site().state_dir));
    config_problem_.clear();
    log::if_failed(server_.admit_group(agent_.config.agent.group));
    supervisor_.set_install_problem("");
    supervisor_.refresh();
    update_duties();
    return Json{{"pending_restart", pending_restart()}};
  }

  [[nodiscard]] Strings pending_restart() const {
    const control::Records& records = agent_.situation.records;
    const auto& started = records.launch.started;
    return records.etcd_runs() && started
               ? config::changed_keys(started->settings, config::start_settings(agent_.config))
               : Strings();
  }

  [[nodiscard]] Json status() const {
    Json json = control::describe(agent_.situation.records, agent_.situation.status);
    const Report report{json};
    control::describe_configuration(json, agent_.config);
    supervisor_.report(report);
    const Strings pending = pending_restart();
    json["pending_restart"] = pending;
    if (!pending.empty()) {
      report.warn(fmt::format("changes to {} await a restart of etcd. Run `etcd-agent restart`",
                              join(pending, ", ")));
    }
    json["config_error"] = config_problem_.empty() ? Json() : Json(config_problem_);
    if (!config_problem_.empty()) {
      report.warn("the configuration was not accepted: " + config_problem_);
    }
    for (const auto& duty : duties_) {
      duty->report(report);
    }
    return json;
  }

  Loop loop_;
  Path config_file_;
  Agent agent_;
  std::string config_problem_;
  Supervisor supervisor_;
  ControlServer server_;
  Duties duties_;
  Subscription watchdog_;
  Subscription reloading_;
  std::vector<Reply> next_reload_;
  std::list<Subscription> relayed_;
};

}  // namespace

Result<> run(const Path& config_file, const std::string& instance) {
  ::mallopt(M_ARENA_MAX, 1);  // the threads are idle nearly always, and each arena costs memory
  std::signal(SIGHUP, SIG_IGN);
  const control::Runtime runtime(config::salvage_site(config_file, instance));
  const config::Site& site = runtime.site();
  TRY(runtime.create());
  const auto only_daemon = lock_file(runtime.path("daemon.lock"), now() + 1s);
  if (!only_daemon) {
    return only_daemon.error().number == EWOULDBLOCK
               ? fail("another etcd-agent is running on {}", site.runtime_dir)
               : std::unexpected(only_daemon.error());
  }
  const Path marker = runtime.path(control::process_runner_marker);
  TRY(site.runner == config::Runner::process ? write_atomically(marker, "", {.mode = 0644})
                                             : remove_file(marker));

  // A bad edit must not keep the probes away: run on the last accepted configuration, or just to say what is
  // wrong.
  const std::string problem = failure_of(host::run(install_command(config_file, site), time_to_install));
  auto config = config::load_accepted(site.state_dir);
  const bool accepted = config.has_value();
  if (!accepted && site.runner == config::Runner::systemd) {
    config = config::load(config_file, instance);
  }
  if (!config) {
    return std::unexpected(Error{problem.empty() ? config.error().message : problem, EINVAL});
  }
  log::open("etcd-agent", config->agent.debug ? log::Level::debug : log::Level::info);
  log::info("etcd-agent {} has started", agent_version());
  if (!problem.empty()) {
    log::error("the configuration was not accepted: {}", problem);
  }
  Daemon daemon(std::move(*config), config_file, TRY(host::Changes::in_directory(site.runtime_dir)));
  return daemon.run(problem, accepted);
}

}  // namespace etcd_agent::daemon
