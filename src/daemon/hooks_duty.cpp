#include "duties.hpp"

#include <deque>

#include "courier.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/host/name.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr int announced_format = 1;

// Kept in the runtime directory, so that a new daemon tells what changed while none ran, and nothing twice.
struct Announced {
  std::string state{policy::name_of(policy::State::stopped)};
  pid_t pid = 0;
};
JSON_FIELDS(Announced, state, pid)

class HookQueue {
 public:
  HookQueue(Agent& agent, std::string name) : agent_(agent), name_(std::move(name)), courier_(agent) {}

  void add(const Notice& notice) {
    constexpr std::size_t longest = 32;
    if (waiting_.size() == longest) {
      waiting_.pop_front();
      ++dropped;
    }
    waiting_.push_back(notice);
    send_next();
  }

  std::string failure;  // of the last call
  int failures = 0;
  int dropped = 0;

 private:
  void send_next() {
    const auto hook = agent_.config.hooks.find(name_);
    if (courier_.busy() || waiting_.empty() || hook == agent_.config.hooks.end()) {
      return;
    }
    courier_.deliver(hook->second.recipient, std::move(waiting_.front()), [this](const Result<>& outcome) {
      failure = outcome ? "" : fmt::format("the hook {} failed: {}", name_, outcome.error().message);
      if (!outcome) {
        ++failures;
        agent_.record_event("hook", failure);
      }
      send_next();
    });
    waiting_.pop_front();
  }

  Agent& agent_;
  std::string name_;
  std::deque<Notice> waiting_;
  Courier courier_;
};

class HooksDuty : public Duty {
 public:
  explicit HooksDuty(Agent& agent) : agent_(agent), record_(agent.runtime.path("announced.json")) {
    announced_ =
        load_document<Announced>(record_, announced_format).value_or(std::nullopt).value_or(Announced());
  }

  void update() override {
    const auto& hooks = agent_.config.hooks;
    std::erase_if(queues_, [&](const auto& queue) { return !hooks.contains(queue.first); });
    const std::string state(policy::name_of(agent_.situation.status.state));
    const control::Records& records = agent_.situation.records;
    // To a new daemon, an etcd that has long been serving is `starting` until the first probe.
    const bool only_unprobed = agent_.situation.status.state == policy::State::starting &&
                               records.serving() && records.launch.process.pid == announced_.pid;
    if (state == announced_.state || only_unprobed) {
      return;
    }
    announced_.pid = records.serving() ? records.launch.process.pid : 0;
    const Notice notice = describe(std::exchange(announced_.state, state));
    log::if_failed(save_document(record_, announced_format, announced_, {.durable = false}));
    for (const auto& [name, hook] : hooks) {
      if (hook.states.empty() || contains(hook.states, state)) {
        queues_.try_emplace(name, agent_, name).first->second.add(notice);
      }
    }
  }

  void report(const Report& report) const override {
    for (const auto& [name, queue] : queues_) {
      report.json["hooks"][name] = {{"failures", queue.failures},
                                    {"dropped", queue.dropped},
                                    {"error", queue.failure.empty() ? Json() : Json(queue.failure)}};
      if (!queue.failure.empty()) {
        report.warn(queue.failure);
      }
    }
  }

 private:
  [[nodiscard]] Notice describe(const std::string& previous) const {
    const std::map<std::string, std::string> facts{{"state", announced_.state},
                                                   {"previous_state", previous},
                                                   {"reason", agent_.situation.status.reason},
                                                   {"host", host::host_name()},
                                                   {"member", agent_.config.etcd.name},
                                                   {"time", format_time(wall_now())}};
    Notice notice{.json = json_text(facts)};
    for (const auto& [name, value] : facts) {
      std::string variable = "AGENT_" + name;
      std::ranges::transform(variable, variable.begin(),
                             [](unsigned char letter) { return std::toupper(letter); });
      notice.variables[variable] = value;
    }
    return notice;
  }

  Agent& agent_;
  Path record_;
  Announced announced_;
  std::map<std::string, HookQueue> queues_;
};

}  // namespace

std::unique_ptr<Duty> make_hooks_duty(Agent& agent) { return std::make_unique<HooksDuty>(agent); }

}  // namespace etcd_agent::daemon
