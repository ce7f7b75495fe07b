#include "duties.hpp"

#include "courier.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/host/name.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr int signalled_format = 1;
constexpr std::string_view signal_success = "SUCCESS";
constexpr std::string_view signal_failure = "FAILURE";

// The last signal that arrived. A new recipient, as after a stack update, is told anew.
struct Signalled {
  std::string recipient;
  std::string status;
  WallTime at{};
};
JSON_FIELDS(Signalled, recipient, status, at)

class ReadyDuty : public Duty {
 public:
  explicit ReadyDuty(Agent& agent)
      : agent_(agent), record_(agent.config.site.state_dir / "ready.json"), courier_(agent) {
    sent_ = load_document<Signalled>(record_, signalled_format).value_or(std::nullopt).value_or(Signalled());
  }

  void update() override {
    if (!agent_.config.ready || courier_.busy()) {
      return;
    }
    const config::Ready& ready = *agent_.config.ready;
    const std::string recipient = ready.recipient.url + join(ready.recipient.command, "\n");
    if (sent_.recipient != recipient) {
      sent_ = {.recipient = recipient};
      attempt_ = {};
    }
    timer_.reset();
    if (sent_.status == signal_success) {
      return;
    }
    judge(ready);
    if (attempt_.status.empty() || attempt_.status == sent_.status || attempt_.given_up) {
      return;
    }
    if (now() < attempt_.next) {
      wake_at(attempt_.next);
    } else {
      send(ready.recipient);
    }
  }

  void report(const Report& report) const override {
    if (!agent_.config.ready) {
      return;
    }
    const bool sent = !sent_.status.empty();
    report.json["ready"] = {{"sent", sent ? Json(sent_.status) : Json()},
                            {"at", sent ? Json(format_time(sent_.at)) : Json()},
                            {"error", attempt_.error.empty() ? Json() : Json(attempt_.error)},
                            {"given_up", attempt_.given_up}};
    report.line("ready", sent ? fmt::format("{} signalled at {}", sent_.status, format_time(sent_.at))
                              : "not signalled yet");
    if (!attempt_.error.empty()) {
      report.warn(fmt::format("the ready signal has not arrived: {}{}", attempt_.error,
                              attempt_.given_up ? ". Restart the daemon to try again" : ""));
    }
  }

 private:
  struct Attempt {
    std::string_view status;
    std::string reason;
    Instant began{};
    Instant next{};
    Duration pause{};
    std::string error;
    bool given_up = false;
  };

  void wake_at(Instant when) {
    timer_ = agent_.loop.at(when, [this] { update(); });
  }

  // The state is `running` from the first answer to a read, a moment before the write path has been tried.
  [[nodiscard]] bool commits_writes() const {
    return agent_.full_status().value(Json::json_pointer("/probes/readiness/ok"), false);
  }

  // A verdict stands until the opposite one, so that a stop during the retries does not lose it.
  void judge(const config::Ready& ready) {
    const auto& [state, reason] = agent_.situation.status;
    const auto decide = [&](std::string_view status, const std::string& why) {
      if (attempt_.status != status) {
        attempt_ = {.status = status, .reason = why, .began = now()};
      }
    };
    if (state == policy::State::running && commits_writes()) {
      decide(signal_success, "etcd is serving");
    } else if (state == policy::State::running) {
      wake_at(now() + 100ms);
    } else if (state == policy::State::failed) {
      decide(signal_failure, reason);
    } else if (ready.fail_after && attempt_.status.empty()) {
      if (now() < started_ + *ready.fail_after) {
        wake_at(started_ + *ready.fail_after);
      } else {
        decide(signal_failure, fmt::format("etcd is {} after {}: {}", policy::name_of(state),
                                           format_duration(*ready.fail_after), reason));
      }
    }
  }

  void send(const config::Recipient& recipient) {
    // Heat refuses any other key, and counts signals by id: a fixed one makes a retry harmless.
    const std::string host = host::host_name();
    const Json body{
        {"status", attempt_.status}, {"reason", attempt_.reason}, {"id", "etcd@" + host}, {"data", host}};
    Notice notice{
        .json = json_text(body),
        .variables = {{"AGENT_READY", std::string(attempt_.status)}, {"AGENT_REASON", attempt_.reason}}};
    courier_.deliver(recipient, std::move(notice), [this](const Result<>& outcome) {
      if (outcome) {
        on_arrival();
      } else {
        on_miss(outcome.error().message);
      }
      update();
    });
  }

  void on_arrival() {
    sent_.status = attempt_.status;
    sent_.at = wall_now();
    attempt_.error.clear();
    log::if_failed(save_document(record_, signalled_format, sent_));
    agent_.record_event("ready", fmt::format("signalled {}: {}", attempt_.status, attempt_.reason));
  }

  void on_miss(const std::string& error) {
    const Duration allowed = agent_.config.ready ? agent_.config.ready->retry_for : Duration();
    const bool first = attempt_.error.empty();
    attempt_.error = error;
    attempt_.pause = std::clamp<Duration>(attempt_.pause * 2, 250ms, 30s);
    attempt_.next = now() + attempt_.pause;
    attempt_.given_up = attempt_.next > attempt_.began + allowed;
    if (first || attempt_.given_up) {
      agent_.record_event("ready", fmt::format("cannot signal {}: {}; {}", attempt_.status, error,
                                               attempt_.given_up ? "giving up" : "trying again"));
    }
  }

  Agent& agent_;
  Path record_;
  Instant started_ = now();
  Signalled sent_;
  Attempt attempt_;
  Subscription timer_;
  Courier courier_;
};

}  // namespace

std::unique_ptr<Duty> make_ready_duty(Agent& agent) { return std::make_unique<ReadyDuty>(agent); }

}  // namespace etcd_agent::daemon
