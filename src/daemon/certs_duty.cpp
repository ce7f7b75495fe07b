#include "duties.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/host/stamp.hpp"

namespace etcd_agent::daemon {
namespace {

// Changes whenever a survey's inputs do, and costs far less than parsing them.
std::string survey_inputs(const config::Config& config) {
  std::string inputs;
  for (const auto& [key, value] : config.settings) {
    inputs += key + "=" + value.text + join(value.items, ",") + "\n";
  }
  return inputs + host::stamp_of(certs::surveyed_files(config));
}

class CertsDuty : public Duty {
 public:
  explicit CertsDuty(Agent& agent) : agent_(agent) {}

  void update() override {
    if (renewal_) {
      return;
    }
    const auto due = current().next_renewal;
    if (!due || *due > wall_now()) {
      failure_.clear();
      backoff_ = {};
    } else if (backoff_ == Duration() || now() >= retry_at_) {
      renew();
      return;
    }
    // The calendar can jump, and files can be replaced, so no sleep is long.
    const Duration wait = !due ? look_period : backoff_ > Duration() ? retry_at_ - now() : *due - wall_now();
    timer_ = agent_.loop.after(std::min(wait, look_period), [this] { update(); });
  }

  void report(const Report& report) const override {
    const certs::Survey& found = current();
    if (found.entries.empty() && found.problems.empty()) {
      return;
    }
    Json& json = report.json["tls"] = {{"expires", nullptr}, {"file", nullptr}, {"renews", nullptr}};
    json["ca_change"] = certs::name_of(found.stage);
    json["renewal_error"] = failure_.empty() ? Json() : Json(failure_);
    if (!found.entries.empty()) {
      const certs::Entry& first = *std::ranges::min_element(found.entries, {}, &certs::Entry::expires);
      json["expires"] = format_time(first.expires);
      json["file"] = first.file.native();
      json["renews"] = first.renews ? Json(format_time(*first.renews)) : Json();
    }
    constexpr std::size_t most_warnings = 5;
    for (std::size_t index = 0; index < std::min(found.problems.size(), most_warnings); ++index) {
      report.warn(found.problems[index].text);
    }
    if (!failure_.empty()) {
      report.warn("certificates cannot be renewed: " + failure_);
    }
    if (found.stage != certs::Stage::steady) {
      report.warn(fmt::format("{}. The next step is `etcd-agent certs rotate {}`",
                              certs::meaning_of(found.stage), certs::step_after(found.stage)));
    }
  }

 private:
  static constexpr Duration look_period = 1min;

  const certs::Survey& current() const {
    const WallTime present = wall_now();
    const auto just_expired = [&](const certs::Entry& entry) {
      return surveyed_at_ < entry.expires && entry.expires <= present;
    };
    std::string inputs = survey_inputs(agent_.config);
    if (inputs != inputs_ || std::chrono::abs(present - surveyed_at_) > 10min ||
        std::ranges::any_of(survey_.entries, just_expired)) {
      survey_ = certs::survey(agent_.config, present);
      inputs_ = std::move(inputs);
      surveyed_at_ = present;
    }
    return survey_;
  }

  // In a child, since making a key or asking a signer takes time.
  void renew() {
    timer_.reset();
    renewal_ = agent_.run_verb(
        {"certs", "renew", "--due"}, {.timeout = 30min},
        [this](const Result<host::Finished>& finished) { on_renewed(output_from(finished, "certs renew")); });
  }

  // The command records its own success. The pause also holds for a signer whose answer is due at once.
  void on_renewed(const Result<std::string>& outcome) {
    if (!outcome && failure_.empty()) {
      agent_.record_event("certs", "cannot renew: " + outcome.error().message);
    }
    failure_ = outcome ? "" : outcome.error().message;
    backoff_ = std::clamp<Duration>(backoff_ * 2, 1s, outcome ? 1h : 10min);
    retry_at_ = now() + backoff_;
    renewal_.reset();
    update();
  }

  Agent& agent_;
  mutable certs::Survey survey_;
  mutable std::string inputs_;
  mutable WallTime surveyed_at_{};
  std::string failure_;
  Duration backoff_{};
  Instant retry_at_{};
  Subscription timer_;
  Subscription renewal_;
};

}  // namespace

std::unique_ptr<Duty> make_certs_duty(Agent& agent) { return std::make_unique<CertsDuty>(agent); }

}  // namespace etcd_agent::daemon
