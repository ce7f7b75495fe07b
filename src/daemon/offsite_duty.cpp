// Keeps backup.remote up to date by running `etcd-agent backup mirror` when the repository has changed. It
// pays no heed to etcd's state: a host that has just become the standby still has its last changes to send.
#include "duties.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/offsite/mirror.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {
namespace {

class OffsiteDuty : public Duty {
 public:
  explicit OffsiteDuty(Agent& agent) : agent_(agent), worker_(agent.loop) {}

  void update() override {
    if (agent_.config.offsite == settings_ && agent_.config.backup.dir == repository_) return;
    settings_ = agent_.config.offsite;
    repository_ = agent_.config.backup.dir;
    changes_ = {.part = "changes"};
    fulls_ = {.part = "fulls"};
    restorable_.clear();
    looked_at_.reset();
    if (!looking_) look();
  }

  void report(const Report& report) const override {
    if (!settings_.remote) return;
    const std::string& error = changes_.error.empty() ? fulls_.error : changes_.error;
    const auto behind = lag();
    const std::int64_t revision = std::max(changes_.revision, fulls_.revision);
    report.json["offsite"] = {{"remote", settings_.remote->shown()},
                              {"encrypted", !settings_.passphrase_file.empty()},
                              {"up_to_date", up_to_date()},
                              {"lag_seconds", std::chrono::duration<double>(behind).count()},
                              {"revision", revision == 0 ? Json() : Json(revision)},
                              {"error", error.empty() ? Json() : Json(error)}};
    const auto late = format_duration(std::chrono::ceil<std::chrono::seconds>(behind));
    report.line("off-site", fmt::format("{}, {}", settings_.remote->shown(),
                                        up_to_date()  ? "up to date"
                                        : behind > 0s ? late + " behind"
                                                      : "full snapshots are being sent"));
    if (!error.empty()) {
      report.warn("off-site backup is failing: " + error);
    } else if (behind > settings_.max_lag && changes_.sent) {
      report.warn(fmt::format("the remote is {} behind. Check the link and offsite.bandwidth", late));
    }
    for (const Lane* lane : {&changes_, &fulls_}) {
      for (const auto& warning : lane->warnings) report.warn("off-site backup: " + warning);
    }
  }

 private:
  // The remote is listed this often even with nothing to send, which finds what it lost and applies min_age.
  static constexpr Duration recheck_period = 1h;

  struct Lane {
    std::string part;
    std::size_t seen = 0;  // the repository's digest
    std::optional<std::size_t> sent;
    std::int64_t revision = 0;  // the last that it has sent
    std::optional<WallTime> behind_since;
    Instant not_before;
    Instant recheck_at;
    int failures = 0;
    std::string error;
    Strings warnings;
    Subscription child;
  };

  [[nodiscard]] bool up_to_date() const {
    const bool awaits_first_full = changes_.seen != 0 && timelines_.empty();
    return !awaits_first_full && std::ranges::all_of(std::array{&changes_, &fulls_}, [](const Lane* lane) {
      return lane->sent == lane->seen && lane->error.empty();
    });
  }

  // The age of the oldest change that a restore from the remote would miss.
  [[nodiscard]] Duration lag() const {
    const WallTime present = wall_now();
    WallTime since = changes_.behind_since.value_or(present);
    // Changes are of no use there until their timeline has a full snapshot.
    if (!std::ranges::includes(restorable_, timelines_)) {
      since = std::min(since, fulls_.behind_since.value_or(present));
    }
    return std::max(present - since, Duration{});
  }

  void look() {
    timer_ = {};
    looking_ = settings_.remote.has_value();
    if (!looking_) return;
    worker_.submit(
        [this, repository = repository_, site = agent_.config.site, first = !looked_at_]() -> Callback {
          const WallTime time = wall_now();
          return [this, time, found = offsite::survey(repository),
                  earlier = first ? offsite::last_mirrored(site) : std::nullopt] {
            looking_ = false;
            if (!settings_.remote) return;
            timer_ = agent_.loop.after(settings_.max_lag / 10, [this] { look(); });
            if (found) {
              take_in(*found, looked_at_.value_or(earlier.value_or(time)));
              looked_at_ = time;
            } else {
              note_failure(changes_, found.error().message);
            }
          };
        });
  }

  void take_in(const offsite::Survey& found, WallTime changed_after) {
    timelines_ = found.timelines;
    for (const auto& [lane, digest] :
         {std::pair(&changes_, found.changes), std::pair(&fulls_, found.fulls)}) {
      lane->seen = digest;
      const bool behind = lane->sent != digest;
      if (behind && !lane->behind_since) lane->behind_since = changed_after;
      if (!lane->child && now() >= lane->not_before &&
          (behind || !lane->error.empty() || now() >= lane->recheck_at)) {
        send(*lane);
      }
    }
  }

  void send(Lane& lane) {
    Strings arguments{"backup", "mirror", "--json", "--only", lane.part};
    if (now() < lane.recheck_at) {
      arguments.emplace_back("--trust-memory");
    } else {
      lane.recheck_at = now() + recheck_period;
    }
    // Half of the allowed lag gathers a batch, and the rest is for sending it.
    lane.not_before = now() + settings_.max_lag / 2;
    // The child holds each rclone to a deadline that fits the size of its task.
    lane.child = agent_.run_verb(arguments, {.timeout = 48h},
                                 [this, &lane, digest = lane.seen, timelines = timelines_,
                                  begun = wall_now()](const Result<host::Finished>& finished) {
                                   const auto outcome = outcome_of(finished);
                                   if (outcome) {
                                     note_success(lane, *outcome);
                                     lane.sent = digest;
                                     lane.behind_since =
                                         lane.seen == digest ? std::nullopt : std::optional(begun);
                                     if (&lane == &fulls_) restorable_ = timelines;
                                   } else {
                                     note_failure(lane, outcome.error().message);
                                   }
                                   lane.child = {};
                                 });
  }

  static Result<Json> outcome_of(const Result<host::Finished>& finished) {
    if (!finished) return std::unexpected(finished.error());
    if (const auto said = lines(finished->errors); finished->exit.code != 0 && !said.empty()) {
      return fail("{}", replace_all(std::string(said.back()), "etcd-agent: ", ""));
    }
    return parse_json(TRY(finished->result("the mirror")));
  }

  void note_success(Lane& lane, const Json& outcome) {
    const bool was_failing = !std::exchange(lane.error, {}).empty();
    lane.failures = 0;
    if (was_failing && changes_.error.empty() && fulls_.error.empty()) {
      agent_.record_event("offsite", "off-site backup works again");
    }
    const auto warnings = outcome.value("warnings", Strings{});
    for (const auto& warning : warnings) {
      if (!contains(lane.warnings, warning)) log::warning("off-site backup: {}", warning);
    }
    lane.warnings = warnings;
    lane.revision = outcome.value("revision", std::int64_t{0});
  }

  void note_failure(Lane& lane, const std::string& error) {
    if (changes_.error.empty() && fulls_.error.empty()) {
      agent_.record_event("offsite", "off-site backup is failing: " + error);
    }
    lane.error = error;
    lane.failures = std::min(lane.failures + 1, 5);
    lane.not_before = now() + settings_.max_lag / 10 * (1 << lane.failures);
  }

  Agent& agent_;
  config::Offsite settings_;
  Path repository_;

  Lane changes_;
  Lane fulls_;
  std::set<std::string> timelines_;   // that have a full snapshot here
  std::set<std::string> restorable_;  // and on the remote

  bool looking_ = false;
  std::optional<WallTime> looked_at_;
  Subscription timer_;
  Worker worker_;
};

}  // namespace

std::unique_ptr<Duty> make_offsite_duty(Agent& agent) { return std::make_unique<OffsiteDuty>(agent); }

}  // namespace etcd_agent::daemon
