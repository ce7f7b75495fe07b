// Writes the metrics for the node exporter's text file collector.
#include "duties.hpp"
#include "etcd_agent/base/json.hpp"
#include "metrics.hpp"
#include "worker.hpp"

namespace etcd_agent::daemon {
namespace {

class TextfileDuty : public Duty {
 public:
  explicit TextfileDuty(Agent& agent) : agent_(agent), worker_(agent.loop) {}

  void update() override {
    const bool reconfigured = std::exchange(settings_, agent_.config.metrics) != agent_.config.metrics;
    const bool moved = std::exchange(state_, agent_.situation.status.state) != agent_.situation.status.state;
    if (settings_.textfile.empty()) {
      timer_.reset();
    } else if (reconfigured || moved) {
      write_after(0ms);  // once the other duties have heard of the change too
    }
  }

  void report(const Report& report) const override {
    if (!settings_.textfile.empty() && !problem_.empty()) {
      report.warn("metrics.textfile is out of date: " + problem_);
    }
  }

 private:
  void write_after(Duration delay) {
    timer_ = agent_.loop.after(delay, [this] { write(); });
  }

  void write() {
    write_after(writing_ ? 1s : settings_.interval);
    if (std::exchange(writing_, true)) {
      return;
    }
    worker_.submit(
        [this, path = settings_.textfile, text = metrics_text(agent_.full_status())]() -> Callback {
          const auto written = write_atomically(path, text, {.mode = 0644, .durable = false});
          return [this, written] {
            writing_ = false;
            problem_ = written ? "" : written.error().message;
          };
        });
  }

  Agent& agent_;
  config::Metrics settings_;
  policy::State state_ = policy::State::stopped;
  bool writing_ = false;
  std::string problem_;
  Subscription timer_;
  Worker worker_;
};

}  // namespace

std::unique_ptr<Duty> make_textfile_duty(Agent& agent) { return std::make_unique<TextfileDuty>(agent); }

}  // namespace etcd_agent::daemon
