#include "duties.hpp"

#include <sys/stat.h>

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::daemon {
namespace {

class UpgradeDuty : public Duty {
 public:
  explicit UpgradeDuty(Agent& agent) : agent_(agent) {}

  void update() override {
    const control::Records& records = agent_.situation.records;
    timer_.reset();
    if (!records.serving() || !records.launch.started) {
      notice_.clear();
      seen_.clear();
      return;
    }
    timer_ = agent_.loop.after(agent_.config.space.check_interval, [this] { update(); });
    if (child_ || records.operation) {
      return;
    }
    // etcd.binary is not on the volume. While it is the very file that serves, there is nothing to ask.
    struct stat configured{};
    struct stat running{};
    ::stat(agent_.config.etcd.binary.c_str(), &configured);
    ::stat(fmt::format("/proc/{}/exe", records.launch.process.pid).c_str(), &running);
    const bool same_file = configured.st_dev == running.st_dev && configured.st_ino == running.st_ino;
    const std::string seen = same_file ? "same"
                                       : fmt::format("{} {} {} {}", configured.st_ino, configured.st_mtime,
                                                     agent_.config.upgrade.automatic, records.paused);
    const bool changed = std::exchange(seen_, seen) != seen;
    if (same_file) {
      notice_.clear();
    }
    if ((changed && !same_file) || now() >= due_) {
      tend();
    }
  }

  void report(const Report& report) const override {
    if (!notice_.empty()) {
      report.warn(notice_);
    }
  }

 private:
  void tend() {
    due_ = now() + 1h;
    child_ = agent_.run_verb({"tend-upgrades", "--json"}, {.timeout = 1h, .touches_volume = true},
                             [this](const Result<host::Finished>& finished) {
                               const auto output = output_from(finished, "the check for an upgrade");
                               const Json found = parse_json(output.value_or("{}")).value_or(Json::object());
                               set_notice(output ? found.value("notice", "") : output.error().message);
                               child_.reset();
                               if (found.value("consented", false) && !agent_.situation.records.paused) {
                                 upgrade();
                               }
                               update();
                             });
  }

  void upgrade() {
    child_ = agent_.run_verb({"upgrade", "--yes", "--unattended"}, {.timeout = 24h, .touches_volume = true},
                             [this](const Result<host::Finished>& finished) {
                               const auto output = output_from(finished, "the automatic upgrade");
                               set_notice(output ? "" : output.error().message);
                               child_.reset();
                               update();
                             });
  }

  void set_notice(const std::string& notice) {
    if (std::exchange(notice_, notice) != notice && !notice.empty() && agent_.runtime.read().wanted()) {
      agent_.record_event("upgrade", notice);
    }
  }

  Agent& agent_;
  std::string seen_;  // what the last check depended on
  Instant due_ = now() + 10min;
  std::string notice_;
  Subscription timer_;
  Subscription child_;
};

}  // namespace

std::unique_ptr<Duty> make_upgrade_duty(Agent& agent) { return std::make_unique<UpgradeDuty>(agent); }

}  // namespace etcd_agent::daemon
