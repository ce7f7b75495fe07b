#include "duties.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/operations/defrag.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {
namespace {

class SpaceDuty : public Duty {
 public:
  explicit SpaceDuty(Agent& agent) : agent_(agent), worker_(agent.loop) {}
  ~SpaceDuty() override { cancellation_.cancel(); }

  void update() override {
    const control::Records& records = agent_.situation.records;
    if (!records.serving() || !records.launch.started) {
      watched_.reset();
      return;
    }
    if (!watched_ || watched_->process != records.launch.process) {
      watched_.emplace(Watched{.process = records.launch.process, .started = *records.launch.started});
    }
    // A reload may change the credentials, and a stop must not wait for the kept connection.
    const config::Endpoint& endpoint = records.launch.started->endpoint;
    if (!watched_->etcd || watched_->started.endpoint != endpoint ||
        agent_.situation.status.state == policy::State::stopping) {
      watched_->started.endpoint = endpoint;
      watched_->etcd = std::make_shared<client::Etcd>(endpoint, &cancellation_);
      watched_->etcd->save_handshakes();
    }
    // Whatever changed, be it an alarm, the end of an operation or a reload, may bear on space.
    watched_->disk_due = {};
    watched_->timer = agent_.loop.after(100ms, [this] { look(); });
  }

  void report(const Report& report) const override {
    if (!watched_ || !watched_->usage) {
      return;
    }
    const policy::SpaceUsage& usage = *watched_->usage;
    Json& json = report.json["space"];
    json = {{"db_size", usage.size}, {"db_in_use", usage.in_use}, {"quota", usage.quota}};
    if (usage.disk) {
      json["volume_size"] = usage.disk->total;
      json["volume_free"] = usage.disk->free;
    }
    if (!watched_->defrag_note.empty()) {
      json["defrag"] = watched_->defrag_note;
      report.line("defrag", watched_->defrag_note);
    }
    if (!watched_->trouble.empty()) {
      report.warn(watched_->trouble);
    }
    for (const std::string& warning : policy::space_warnings(agent_.config.space, usage)) {
      report.warn(warning);
    }
  }

 private:
  // All that is known of one etcd process. A restart may bring another quota, so it starts afresh.
  struct Watched {
    host::ProcessId process;
    control::Started started;
    std::shared_ptr<client::Etcd> etcd;  // shared with the worker
    std::optional<policy::SpaceUsage> usage;
    std::optional<DiskSpace> disk;
    Instant disk_due{};
    std::optional<policy::Relief> relief;
    std::string defrag_note;
    std::string trouble;  // why the last run of `defrag` did not help
    std::size_t warnings = 0;
    Subscription timer;
    Subscription measuring;
    Subscription defragmenting;
  };

  void look() {
    watched_->timer = agent_.loop.after(agent_.config.space.check_interval, [this] { look(); });
    if (now() >= watched_->disk_due && !watched_->measuring) {
      measure_disk();
    } else {
      ask_etcd();
    }
  }

  // Even statvfs is left to a child, since it can block on the volume. stat(1) is the cheapest there is.
  void measure_disk() {
    watched_->disk_due = now() + agent_.config.space.check_interval;
    watched_->measuring = agent_.run_command(
        {.arguments = {"stat", "--file-system", "--format=%S %b %a", "--", watched_->started.data_dir}},
        {.touches_volume = true}, [this](const Result<host::Finished>& finished) {
          watched_->disk = finished ? parse_disk(finished->output) : std::nullopt;
          watched_->measuring.reset();
          ask_etcd();
        });
  }

  static std::optional<DiskSpace> parse_disk(std::string_view output) {
    std::vector<std::uint64_t> numbers;
    for (const std::string_view word : words(output)) {
      numbers.push_back(parse_integer(word).value_or(0));
    }
    if (numbers.size() != 3) {
      return std::nullopt;
    }
    return DiskSpace{.total = numbers[0] * numbers[1], .free = numbers[0] * numbers[2]};
  }

  void ask_etcd() {
    if (std::exchange(asking_, true)) {
      return;
    }
    worker_.submit([this, process = watched_->process, etcd = watched_->etcd]() -> Callback {
      return [this, process, status = etcd->status(5s)] {
        asking_ = false;
        if (!watched_) {
          return;
        }
        // Silence is the probes' business. The last figures stand until etcd answers again.
        const bool answered = status && watched_->process == process;
        if (answered) {
          consider(*status);
        }
        const Duration pause = answered ? policy::next_look(agent_.config.space, *watched_->usage) : 5s;
        watched_->timer = agent_.loop.after(pause, [this] { look(); });
      };
    });
  }

  void consider(const client::Status& status) {
    const config::Space& rules = agent_.config.space;
    policy::SpaceUsage& usage = watched_->usage.emplace(operations::space_usage(status, watched_->started));
    usage.disk = watched_->disk;

    const Strings warnings = policy::space_warnings(rules, usage);
    if (warnings.size() > std::exchange(watched_->warnings, warnings.size())) {
      agent_.record_event("space", join(warnings, "; "));
    }

    const auto raised = [&](std::string_view alarm) {
      return std::ranges::any_of(status.errors,
                                 [&](const std::string& error) { return error.contains(alarm); });
    };
    const bool no_space = raised("NOSPACE");
    const auto decision = policy::decide_defrag(
        rules, usage, last_defrag_ ? std::optional(now() - *last_defrag_) : std::nullopt,
        !rules.defrag_window || rules.defrag_window->contains(wall_now()));
    watched_->defrag_note = no_space ? "" : decision.reason;
    if (!no_space && decision.reason.empty()) {
      watched_->trouble.clear();
      if (watched_->relief && watched_->relief->failures > 0) {
        watched_->relief.reset();
      }
    }

    const control::Records& records = agent_.situation.records;
    if (records.paused || records.operation || watched_->defragmenting || raised("CORRUPT")) {
      return;
    }
    if (no_space ? rules.clear_nospace && policy::may_relieve(watched_->relief, status.revision, now())
                 : decision.now && agent_.situation.status.state == policy::State::running) {
      defragment(no_space);
    }
  }

  void defragment(bool no_space) {
    Strings verb{"defrag", "--json"};
    if (!agent_.config.space.clear_nospace) {
      verb.emplace_back("--keep-nospace");  // it may be raised before the child looks
    }
    watched_->defragmenting = agent_.run_verb(verb, {.timeout = 2h, .touches_volume = true},
                                              [this, no_space](const Result<host::Finished>& finished) {
                                                take_outcome(finished, no_space);
                                                watched_->defragmenting.reset();
                                                update();
                                              });
  }

  void take_outcome(const Result<host::Finished>& finished, bool no_space) {
    using Outcome = policy::Relief::Outcome;
    last_defrag_ = now();
    const Result<Json> answer = finished ? parse_json(finished->output) : std::unexpected(finished.error());
    Outcome outcome = Outcome::failed;
    std::int64_t revision = 0;
    if (answer && answer->contains("summary")) {
      outcome = answer->value("still_full", false) ? Outcome::still_full : Outcome::cleared;
      revision = answer->value("revision", revision);
      no_space |= answer->value("had_alarm", false);  // it may have been raised since the decision
      watched_->trouble = outcome == Outcome::still_full ? answer->value("summary", "") : "";
    } else {
      const Result<std::string> said = output_from(finished, "defrag");
      const std::string trouble = said ? "defrag gave no report" : said.error().message;
      if (std::exchange(watched_->trouble, trouble) != trouble) {
        agent_.record_event("space", trouble);
      }
    }
    if (no_space) {
      watched_->relief = policy::after_attempt(watched_->relief, outcome, revision, now());
    }
  }

  Agent& agent_;
  std::optional<Watched> watched_;
  std::optional<Instant> last_defrag_;
  bool asking_ = false;
  client::Cancellation cancellation_;
  Worker worker_;
};

}  // namespace

std::unique_ptr<Duty> make_space_duty(Agent& agent) { return std::make_unique<SpaceDuty>(agent); }

}  // namespace etcd_agent::daemon
