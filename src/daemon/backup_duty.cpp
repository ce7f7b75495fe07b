// Keeps backups going while etcd serves here: capture in threads, and everything heavy in a child.
#include "duties.hpp"

#include "etcd_agent/backup/keeper.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/operations/backup.hpp"

namespace etcd_agent::daemon {
namespace {

class BackupDuty : public Duty {
 public:
  explicit BackupDuty(Agent& agent) : agent_(agent) {}
  BackupDuty(const BackupDuty&) = delete;
  BackupDuty& operator=(const BackupDuty&) = delete;
  ~BackupDuty() override {
    end_session();
    if (ended_) ended_->keeper.finish(2s);
  }

  void update() override {
    const auto& [takes_backups, status, records] = agent_.situation;
    // An open watch delays the shutdown of recent etcd releases, so it goes at the first sign of one.
    if (!agent_.config.backup.enabled || !takes_backups || !records.serving() || !records.launch.started ||
        records.held() || status.state == policy::State::stopping) {
      end_session();
      return;
    }
    auto subject = operations::backup_subject(agent_.config, *records.launch.started);
    if (session_ && session_->etcd == records.launch.process && session_->keeper.subject() == subject) return;
    end_session();
    session_ = std::make_unique<Session>(records.launch.process, std::move(subject),
                                         [this, &loop = agent_.loop, alive = std::weak_ptr(alive_)] {
                                           loop.post([this, alive] {
                                             if (!alive.expired()) on_progress();
                                           });
                                         });
    record_later();
  }

  void report(const Report& report) const override {
    Json& json = report.json["backup"] = {{"dir", agent_.config.backup.dir.native()}};
    if (!session_) {
      const bool enabled = agent_.config.backup.enabled;
      json["state"] = enabled ? "idle" : "off";
      const std::string why =
          agent_.situation.takes_backups ? "etcd is not serving here" : "another member takes them";
      report.line("backup", enabled ? "idle, since " + why : "off (backup.enabled = false)");
      return;
    }
    const auto progress = session_->keeper.progress();
    const auto problem = problem_in(progress);
    json["state"] = !problem.empty()                      ? "failing"
                    : progress.capturing && progress.full ? "capturing"
                                                          : "starting";
    json["problem"] = problem.empty() ? Json() : Json(problem);
    json["gap"] = progress.gap.empty() ? Json() : Json(progress.gap);
    json["bytes"] = progress.stored_bytes;
    json["revision"] = json["saved_at"] = json["full_revision"] = json["full_at"] = nullptr;
    if (progress.full) {
      const auto revision = std::max(progress.revision, progress.full->revision);
      json["revision"] = revision;
      json["saved_at"] = format_time(progress.saved_at.value_or(progress.full->time));
      json["full_revision"] = progress.full->revision;
      json["full_at"] = format_time(progress.full->time);
    } else {
      report.line("backup", "waiting for a full snapshot");
    }
    if (!problem.empty()) report.warn("backups are failing: " + problem);
    if (progress.stored_bytes > agent_.config.backup.max_size) {
      report.warn("the backups that must be kept (the last chain, and pinned ones) exceed backup.max_size");
    }
  }

 private:
  static constexpr Duration first_backoff = 2s;
  static constexpr Duration last_backoff = 5min;
  static constexpr Duration upkeep_timeout = 6h;
  static constexpr Duration record_period = 15s;
  static constexpr Duration settle_time = 2s;  // etcd's own death also fails a capture, and is no news

  // For one run of etcd under one configuration.
  struct Session {
    Session(host::ProcessId process, backup::Subject subject, Callback changed)
        : etcd(process), keeper(std::move(subject), std::move(changed)) {}

    host::ProcessId etcd;
    backup::Keeper keeper;
    Subscription upkeep;  // the child, and then the pause after it
    std::string upkeep_problem;
    Duration backoff = first_backoff;
    Subscription record;  // the wait, and then the child
    std::int64_t recorded = 0;
    Subscription settle;
    std::string told_gap;
  };

  void end_session() {
    if (!session_) return;
    session_->keeper.finish({});
    session_->upkeep = session_->record = session_->settle = nullptr;
    ended_ = std::move(session_);
  }

  [[nodiscard]] std::string problem_in(const backup::Progress& progress) const {
    for (const auto* problem : {&progress.capture_problem, &std::as_const(session_->upkeep_problem)}) {
      if (!problem->empty()) return *problem;
    }
    return progress.review_problem;
  }

  void on_progress() {
    if (!session_) return;
    const auto progress = session_->keeper.progress();
    if (std::exchange(session_->told_gap, progress.gap) != progress.gap && !progress.gap.empty()) {
      agent_.record_event("backup", "a new chain begins, because " + progress.gap);
    }
    if (!session_->upkeep) {
      if (!progress.work.empty()) {
        start_upkeep();
      } else if (progress.reviewed) {
        session_->upkeep_problem.clear();  // the work got done some other way
      }
    }
    if (!session_->settle) session_->settle = agent_.loop.after(settle_time, [this] { tell_problem(); });
  }

  void tell_problem() {
    const auto problem = problem_in(session_->keeper.progress());
    if (std::exchange(told_problem_, problem) != problem) {
      agent_.record_event("backup",
                          problem.empty() ? "backups work again" : "backups are failing: " + problem);
    }
    session_->settle.reset();
  }

  // The child declares itself a user of the volume only for its last step, so a stop never waits for the
  // backup disk.
  void start_upkeep() {
    session_->upkeep = agent_.run_verb({"backup", "upkeep"}, {.timeout = upkeep_timeout},
                                       [this, began = now()](const Result<host::Finished>& finished) {
                                         end_upkeep(output_from(finished, "the backup"), now() - began);
                                       });
  }

  void end_upkeep(const Result<std::string>& output, Duration took) {
    auto& session = *session_;
    session.upkeep_problem = output ? "" : output.error().message;
    if (output && !trim(*output).empty()) agent_.record_event("backup", trim(*output));
    // Even limits that can never be met leave the host alone half of the time.
    const auto pause = std::max(took, output ? 500ms : session.backoff);
    session.backoff = output ? first_backoff : std::min(session.backoff * 2, last_backoff);
    session.keeper.review();
    session.upkeep = agent_.loop.after(pause, [this] {
      session_->upkeep.reset();
      on_progress();
    });
  }

  void record_later() {
    session_->record = agent_.loop.after(record_period, [this] { record(); });
  }

  void record() {
    on_progress();  // a thread that is stuck cannot say so
    const auto progress = session_->keeper.progress();
    if (!progress.full || progress.revision == session_->recorded) {
      record_later();
      return;
    }
    const auto& identity = session_->keeper.subject().identity;
    session_->record =
        agent_.run_verb({"backup", "record", identity.database, std::to_string(identity.generation),
                         std::to_string(progress.revision)},
                        {.touches_volume = true},
                        [this, revision = progress.revision](const Result<host::Finished>& finished) {
                          if (log::if_failed(output_from(finished, "the backup")))
                            session_->recorded = revision;
                          record_later();
                        });
  }

  Agent& agent_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::unique_ptr<Session> session_;
  std::unique_ptr<Session> ended_;  // so that the daemon's exit can wait for its last flush
  std::string told_problem_;
};

}  // namespace

std::unique_ptr<Duty> make_backup_duty(Agent& agent) { return std::make_unique<BackupDuty>(agent); }

}  // namespace etcd_agent::daemon
