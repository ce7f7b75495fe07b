// Puts the daemon together, and answers the control socket.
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
#include "reloader.hpp"
#include "supervisor.hpp"

namespace etcd_agent::daemon {
namespace {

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
  Daemon(config::Config config, Path config_file, const std::string& config_problem,
         host::Changes record_changes)
      : agent_(loop_, std::move(config)),
        reloader_(agent_, std::move(config_file), config_problem, [this] { follow_new_config(); }),
        supervisor_(agent_, std::move(record_changes), [this] { update_duties(); }),
        server_(loop_, control::socket_path(agent_.runtime.site()), std::bind_front(&Daemon::handle, this)) {
    agent_.full_status = [this] { return status(); };
    agent_.update_duties = [this] { update_duties(); };
    agent_.probe_now = [this] { supervisor_.probe_now(); };
  }

  Result<> run(const std::string& install_problem) {
    TRY(server_.listen());
    log::if_failed(server_.admit_group(agent_.config.agent.group));
    supervisor_.set_install_problem(install_problem);
    const std::array signals{loop_.on_signal(SIGTERM, [this] { loop_.stop(); }),
                             loop_.on_signal(SIGINT, [this] { loop_.stop(); }),
                             loop_.on_signal(SIGHUP, [this] { reloader_.reload([](const auto&) {}); })};
    supervisor_.refresh();
    duties_ = make_duties(agent_);
    if (!agent_.runtime.site().under_systemd()) {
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
    if (agent_.runtime.site().under_systemd() && !situation.records.wanted() &&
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
      reloader_.reload(reply);
    } else if (verb == "take-up-accepted") {
      reply(reloader_.take_up_accepted());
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
      const std::string problem = complaints_of(finished);
      reply(problem.empty() ? Result<Json>(Json::object()) : fail("{}", problem));
      relayed_.erase(slot);
    });
  }

  void follow_new_config() {
    log::if_failed(server_.admit_group(agent_.config.agent.group));
    supervisor_.set_install_problem("");
    supervisor_.refresh();
    update_duties();
  }

  [[nodiscard]] Json status() const {
    Json json = control::describe(agent_.situation.records, agent_.situation.status);
    const Report report{json};
    control::describe_configuration(json, agent_.config);
    supervisor_.report(report);
    reloader_.report(report);
    for (const auto& duty : duties_) {
      duty->report(report);
    }
    return json;
  }

  Loop loop_;
  Agent agent_;
  Reloader reloader_;
  Supervisor supervisor_;
  ControlServer server_;
  Duties duties_;
  Subscription watchdog_;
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
  TRY(site.under_systemd() ? remove_file(marker) : write_atomically(marker, "", {.mode = 0644}));

  // A bad edit must not keep the probes away: run on the last accepted configuration, or just to say what is
  // wrong.
  const std::string problem = accept_and_install(config_file, site);
  auto config = config::load_accepted(site.state_dir);
  const bool accepted = config.has_value();
  if (!accepted && site.under_systemd()) {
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
  Daemon daemon(std::move(*config), config_file, problem, TRY(host::Changes::in_directory(site.runtime_dir)));
  return daemon.run(accepted ? "" : problem);
}

}  // namespace etcd_agent::daemon
