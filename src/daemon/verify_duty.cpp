#include "duties.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/operations/verify.hpp"

namespace etcd_agent::daemon {
namespace {

using operations::Check;

// A start is when the clients are busiest, so nothing is checked for this long after one.
constexpr Duration time_to_settle = 10min;
constexpr Duration time_to_check_again = 1h;
constexpr Duration longest_check = 6h;

class VerifyDuty : public Duty {
 public:
  explicit VerifyDuty(Agent& agent) : agent_(agent) {}

  void update() override {
    const control::Records& records = agent_.situation.records;
    if (!records.serving() || records.held()) {
      timer_ = {};
      child_ = {};
      return;
    }
    if (child_) {
      return;
    }
    const Check next = due(Check::drill) < due(Check::verify) ? Check::drill : Check::verify;
    const Instant when = due(next);
    timer_ = when == never ? Subscription() : agent_.loop.at(when, [this, next] { run(next); });
  }

  void report(const Report& report) const override {
    const auto verified = operations::last_outcome(agent_.config.site, Check::verify);
    const auto drilled = operations::last_outcome(agent_.config.site, Check::drill);
    report.json["verify"] = {{"data", describe(verified)}, {"drill", describe(drilled)}};
    if (verified && !verified->problem.empty()) {
      report.warn(fmt::format("the data is damaged: {}. Run `etcd-agent repair`", verified->problem));
    }
    if (drilled && !drilled->problem.empty()) {
      report.warn(fmt::format("the restore drill failed: {}", drilled->problem));
    }
    if (!trouble_.empty() && (!verified || verified->time < trouble_time_)) {
      report.warn(fmt::format("the data could not be verified: {}", trouble_));
    }
  }

 private:
  static Json describe(const std::optional<operations::Outcome>& outcome) {
    if (!outcome) {
      return {};
    }
    return {{"time", format_time(outcome->time)},
            {"ok", outcome->problem.empty()},
            {"problem", outcome->problem.empty() ? Json() : Json(outcome->problem)}};
  }

  [[nodiscard]] Duration interval_of(Check check) const {
    const config::Config& config = agent_.config;
    if (check == Check::verify) {
      return config.verify.interval;
    }
    return config.backup.enabled ? config.verify.drill_interval : Duration();
  }

  // Counted from the last outcome, so that it holds across restarts.
  [[nodiscard]] Instant due(Check check) const {
    const Duration interval = interval_of(check);
    if (interval == Duration()) {
      return never;
    }
    const Duration again = std::min(interval, time_to_check_again);
    Instant when = agent_.situation.records.launch.since + std::min(interval, time_to_settle);
    if (const auto& attempt = attempts_.at(static_cast<std::size_t>(check))) {
      when = std::max(when, *attempt + again);
    }
    if (const auto last = operations::last_outcome(agent_.config.site, check)) {
      const Duration age = wall_now() - last->time;
      if (age >= Duration()) {  // or else the clock has been set back
        when = std::max(when, now() + (last->problem.empty() ? interval : again) - age);
      }
    }
    return when;
  }

  void run(Check check) {
    if (due(check) > now() + 1s) {  // an operator has run it meanwhile
      update();
      return;
    }
    const bool data = check == Check::verify;
    child_ = agent_.run_verb(data ? Strings{"verify", "--json"} : Strings{"backup", "drill", "--json"},
                             {.timeout = longest_check, .touches_volume = data, .idle_priority = true},
                             [this, check](const Result<host::Finished>& finished) { end(check, finished); });
  }

  void end(Check check, const Result<host::Finished>& finished) {
    const std::string_view name = check == Check::verify ? "verify" : "backup drill";
    const auto result = output_from(finished, name);
    log::if_failed(result);
    // A verification that could look prints what it found, and has recorded it.
    if (check == Check::verify) {
      trouble_ = result || (finished && !finished->output.empty()) ? "" : result.error().message;
      trouble_time_ = wall_now();
    }
    attempts_.at(static_cast<std::size_t>(check)) = now();
    child_ = {};
    update();
  }

  Agent& agent_;
  Subscription timer_;
  Subscription child_;
  std::array<std::optional<Instant>, 2> attempts_;
  std::string trouble_;
  WallTime trouble_time_{};
};

}  // namespace

std::unique_ptr<Duty> make_verify_duty(Agent& agent) { return std::make_unique<VerifyDuty>(agent); }

}  // namespace etcd_agent::daemon
