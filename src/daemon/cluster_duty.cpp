// Follows the cluster while this host's member runs, and looks after that member's own entry in it.
#include "duties.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/cluster/rota.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/operations/members.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {
namespace {

// For one run of etcd. The worker alone uses it, but for the cancellation.
struct ClusterWatch {
  config::Config config;
  client::Cancellation cancellation;
  cluster::Contacts contacts{config, &cancellation};
};

struct ClusterRound {
  policy::ClusterView view;
  bool backups_unattended = false;  // by every daemon that comes before this one
  bool unsettled = false;           // look again soon
  std::string news;
};

// Only where the next launch would agree, or etcd would be ended again and again.
bool is_left_behind(const config::Config& config, const control::Launch& launch,
                    const control::Started& started, const policy::ClusterView& view) {
  if (policy::supersedes(view.id, started.cluster_id)) {
    return true;
  }
  if (launch.served || view.leader() == nullptr || policy::supersedes(started.cluster_id, view.id)) {
    return false;
  }
  const auto memory = datadir::read_memory(config.site.state_dir);
  return memory && (!memory->database || memory->database->uuid != started.database);
}

// Reports this daemon for the rota, and says whether the backups fall to it.
bool tend_rota(cluster::Contacts& contacts, const policy::ClusterView& view, const policy::Member& own) {
  if (!contacts.config().backup.enabled || own.learner || !view.is_healthy(own)) {
    return false;
  }
  // If it fails, as at the quota, two members take backups, which does no harm.
  std::ignore = cluster::report_for_backups(contacts, own);
  return !cluster::another_takes_backups(contacts, view, own).value_or(true);
}

ClusterRound tend_membership(ClusterWatch& watch, const control::Records& records) {
  const config::Config& config = watch.config;
  ClusterRound round{.view = cluster::survey(watch.contacts, 2s)};
  const policy::ClusterView& view = round.view;
  const control::Started started = records.launch.started.value_or(control::Started{});
  const policy::Member* own = view.find_named(config.etcd.name);
  round.backups_unattended =
      own != nullptr && view.id == started.cluster_id && tend_rota(watch.contacts, view, *own);
  if (records.paused || records.operation || watch.cancellation.cancelled()) {
    return round;
  }
  if (view.id != 0 && view.id != started.cluster_id) {
    if (!is_left_behind(config, records.launch, started, view)) {
      return round;  // the entry under this member's name there is not its own
    }
    // The launch that follows sets the data aside and joins.
    const control::Ending ending{records.launch.process, policy::Cause::planned,
                                 "the cluster was made anew without this member"};
    log::if_failed(control::end_etcd(control::Runtime(config.site), ending, now() + 5s));
    return round;
  }
  round.unsettled = own == nullptr
                        ? !records.launch.served
                        : own->learner || (view.leader() == nullptr && view.majority_is_reachable());
  if (own == nullptr || view.leader() == nullptr) {
    return round;
  }
  const std::string advertised =
      flags::value_of(started.flags, "initial-advertise-peer-urls").value_or(own->peer_url);
  if (advertised != own->peer_url && !started.adopted) {
    round.unsettled = true;
    round.news = cluster::change_peer_url(watch.contacts, view, own->id, advertised)
                     ? "this member's peer URL is now " + advertised
                     : "";
  } else if (own->learner && records.launch.served && cluster::promote(watch.contacts, view, own->id)) {
    // Its status is no guide: a learner takes no password. The leader refuses until it has caught up.
    round.news = "this member has caught up, and is a voter";
  }
  return round;
}

class ClusterDuty final : public Duty {
 public:
  explicit ClusterDuty(Agent& agent) : agent_(agent), worker_(agent.loop) {}
  ClusterDuty(const ClusterDuty&) = delete;
  ClusterDuty& operator=(const ClusterDuty&) = delete;
  ~ClusterDuty() override { watch_->cancellation.cancel(); }

  void update() override {
    const control::Records& records = agent_.situation.records;
    const auto& started = records.launch.started;
    const bool is_member = records.wanted() && records.etcd_runs() && started && started->cluster_id != 0;
    const std::pair subject(is_member ? records.launch.process : host::ProcessId{},
                            is_member && records.serving());
    if (std::exchange(subject_, subject) != subject) {
      std::exchange(watch_, std::make_shared<ClusterWatch>())->cancellation.cancel();
      unattended_since_.reset();
      view_ = {};
      backups_until_ = {};
      timer_ = is_member ? agent_.loop.after(records.serving() ? 0ms : 200ms, [this] { look(); }) : nullptr;
    }
    agent_.situation.takes_backups = !is_member || now() < backups_until_;
  }

  void report(const Report& report) const override {
    if (view_.id == 0) {
      return;
    }
    report.json["cluster"] = {{"id", fmt::format("{:x}", view_.id)},
                              {"takes_backups", agent_.situation.takes_backups},
                              {"members", operations::members_json(view_)}};
    for (const policy::Member& member : view_.members) {
      report.line("member", operations::describe_member(view_, member));
    }
    if (const Strings away = view_.unreachable(); !away.empty()) {
      report.warn(fmt::format("unreachable members: {}", join(away, ", ")));
    }
    if (!view_.doubt.empty()) {
      report.warn(view_.doubt);
    }
  }

 private:
  // A deposed leader goes on capturing until its successor surely does.
  static constexpr Duration backup_overlap = 15s;
  // A daemon that has just started has yet to report.
  static constexpr Duration time_to_report = 5s;

  void look() {
    worker_.submit(
        [this, config = agent_.config, records = agent_.situation.records, watch = watch_]() -> Callback {
          watch->config = config;
          return [this, watch, round = tend_membership(*watch, records)] {
            if (!watch->cancellation.cancelled()) {
              take(round);
            }
          };
        });
  }

  void take(const ClusterRound& round) {
    const bool was_learner = view_.find_named(agent_.config.etcd.name) != nullptr &&
                             view_.find_named(agent_.config.etcd.name)->learner;
    view_ = round.view;
    if (!round.news.empty()) {
      agent_.record_event("member", round.news);
    }
    extend_backups(round.backups_unattended);
    timer_ = agent_.loop.after(round.unsettled ? 200ms : 2s, [this] { look(); });
    if (was_learner) {
      agent_.probe_now();
    }
    if (agent_.situation.takes_backups != (now() < backups_until_)) {
      agent_.update_duties();
    }
  }

  void extend_backups(bool unattended) {
    unattended_since_ = unattended ? std::optional(unattended_since_.value_or(now())) : std::nullopt;
    if (view_.leader() == nullptr) {
      return;
    }
    const bool leads = view_.leader()->name == agent_.config.etcd.name;
    const bool stands_in = !leads && now() - unattended_since_.value_or(now()) >= time_to_report;
    if (stands_in && now() >= backups_until_) {
      agent_.record_event("backup",
                          fmt::format("this member takes the backups, since the daemon of the leader, "
                                      "{}, does not",
                                      view_.leader()->name));
    }
    if (leads || stands_in) {
      backups_until_ = now() + backup_overlap;
    }
  }

  Agent& agent_;
  std::pair<host::ProcessId, bool> subject_;
  std::shared_ptr<ClusterWatch> watch_ = std::make_shared<ClusterWatch>();
  std::optional<Instant> unattended_since_;
  policy::ClusterView view_;
  Instant backups_until_{};
  Subscription timer_;
  Worker worker_;
};

}  // namespace

std::unique_ptr<Duty> make_cluster_duty(Agent& agent) { return std::make_unique<ClusterDuty>(agent); }

}  // namespace etcd_agent::daemon
