// Runs restart.after_maintenance for an operation that could not: the manager must not stay held off.
#include "duties.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/operation.hpp"

namespace etcd_agent::daemon {
namespace {

class MaintenanceDuty : public Duty {
 public:
  explicit MaintenanceDuty(Agent& agent) : agent_(agent) {}

  void update() override {
    if (work_ || agent_.situation.records.operation || !control::is_manager_held_off(agent_.runtime.site())) {
      return;
    }
    work_ = agent_.run_verb({"end-maintenance"}, {.timeout = 3min}, [this](const auto& /*finished*/) {
      is_stuck_ = control::is_manager_held_off(agent_.runtime.site());
      work_ = agent_.loop.after(is_stuck_ ? retry_period : Duration(), [this] {
        work_.reset();
        update();
      });
    });
  }

  void report(const Report& report) const override {
    if (is_stuck_ && control::is_manager_held_off(agent_.runtime.site())) {
      report.warn(
          "restart.after_maintenance fails, so the HA manager may still be held off. See the journal");
    }
  }

 private:
  static constexpr Duration retry_period = 30s;

  Agent& agent_;
  Subscription work_;  // the child, and then the pause after it
  bool is_stuck_ = false;
};

}  // namespace

std::unique_ptr<Duty> make_maintenance_duty(Agent& agent) { return std::make_unique<MaintenanceDuty>(agent); }

}  // namespace etcd_agent::daemon
