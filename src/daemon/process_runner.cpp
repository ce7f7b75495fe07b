#include "process_runner.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/socket.hpp"

namespace etcd_agent::daemon {
namespace {

constexpr std::string_view notify_name = "notify";

class ProcessRunner final : public Duty {
 public:
  ProcessRunner(Agent& agent, Fd notify) : agent_(agent), notify_(std::move(notify)) {
    notifications_ = agent_.loop.on_readable(notify_.get(), [this] { take_notification(); });
  }
  ProcessRunner(const ProcessRunner&) = delete;
  ProcessRunner& operator=(const ProcessRunner&) = delete;

  // etcd ends with the agent, and the goal stays for the next one.
  ~ProcessRunner() override {
    log::if_failed(control::end_launched(agent_.runtime, agent_.runtime.read().launch.process, 1s));
  }

  void update() override {
    const control::Records records = agent_.runtime.read();
    if (launch_ || between_runs_ || !records.wanted() || records.launch.phase == policy::Phase::refused) {
      return;
    }
    host::Command command = helper("launch");
    command.environment["NOTIFY_SOCKET"] = agent_.runtime.path(notify_name);
    command.errors = STDERR_FILENO;
    auto child = host::Child::spawn(command);
    if (!log::if_failed(child)) {
      pause_between_runs();
      return;
    }
    exit_ = agent_.loop.on_readable(launch_.emplace(std::move(*child)).fd(), [this] { take_exit(); });
  }

 private:
  [[nodiscard]] host::Command helper(const std::string& verb) const {
    return {.arguments = control::helper_command(agent_.runtime.site(), verb)};
  }

  static bool hook_worked(const Result<host::Finished>& finished) {
    return log::if_failed(output_from(finished, "a hook"));
  }

  void take_notification() {
    std::array<char, 256> message{};
    const std::size_t size = read_some(notify_.get(), message).value_or(0);
    if (launch_ && std::string_view(message.data(), size).contains("READY=1")) {
      started_hook_ = agent_.run_command(helper("started"), {}, hook_worked);
    }
  }

  void take_exit() {
    const host::Exit exit = launch_ ? launch_->wait(never).value_or(host::Exit{}) : host::Exit{};
    const bool recorded = launch_ && agent_.runtime.read().launch.process.pid == launch_->pid();
    exit_.reset();
    launch_.reset();
    if (!recorded && exit.code != control::exit_refused) {
      pause_between_runs();  // launch cannot run, so it cannot back off either
      return;
    }
    host::Command hook = helper("stopped");
    const char* signal = ::sigabbrev_np(exit.signal);
    hook.environment = {{"EXIT_CODE", exit.signal == 0 ? "exited" : "killed"},
                        {"EXIT_STATUS", signal != nullptr ? signal : std::to_string(exit.code)}};
    between_runs_ = agent_.run_command(hook, {}, [this](const auto& finished) {
      hook_worked(finished);
      go_on();
    });
  }

  void pause_between_runs() {
    between_runs_ = agent_.loop.after(1s, [this] { go_on(); });
  }

  void go_on() {
    between_runs_.reset();
    update();
  }

  Agent& agent_;
  Fd notify_;
  std::optional<host::Child> launch_;
  Subscription notifications_;
  Subscription exit_;
  Subscription started_hook_;
  Subscription between_runs_;
};

}  // namespace

Result<std::unique_ptr<Duty>> make_process_runner(Agent& agent) {
  Fd notify = TRY(control::bind_socket(agent.runtime.path(notify_name), SOCK_DGRAM));
  return std::make_unique<ProcessRunner>(agent, std::move(notify));
}

}  // namespace etcd_agent::daemon
