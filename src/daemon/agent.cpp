#include <csignal>

#include "duty.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"

namespace etcd_agent::daemon {
namespace {

// Keeps itself until the child has been reaped, so that dropping a subscription neither blocks nor leaves a
// zombie.
struct RunningChild {
  host::CapturedChild process;
  OnFinished done;
  bool reaped = false;
  Subscription exit;
  Subscription timeout;
};

Result<host::CapturedChild> spawn_for_duty(const control::Runtime& runtime, host::Command command,
                                           const ChildOptions& options) {
  const auto unwanted = [&] { return options.touches_volume && !runtime.read().wanted(); };
  if (unwanted()) {
    return fail("etcd has been stopped");
  }
  command.idle_priority |= options.idle_priority;
  host::CapturedChild process = TRY(host::CapturedChild::spawn(std::move(command), options.input));
  if (options.touches_volume) {
    TRY(runtime.note_volume_user(host::identify(process.child().pid()).value_or(host::ProcessId{})));
  }
  // A stop that came in between has not seen the note.
  if (unwanted()) {
    return fail("etcd has been stopped");
  }
  return process;
}

}  // namespace

Result<std::string> output_from(const Result<host::Finished>& finished, std::string_view name) {
  return TRY(finished).result(name);
}

std::string complaints_of(const Result<host::Finished>& finished) {
  const auto output = output_from(finished, "etcd-agent");
  if (output) {
    return "";
  }
  return finished && !finished->errors.empty() ? std::string(trim(finished->errors).substr(0, 8000))
                                               : output.error().message;
}

void Report::line(std::string_view label, std::string_view text) const {
  json["lines"].push_back(Json::array({label, text}));
}

void Report::warn(std::string_view text) const { json["warnings"].push_back(text); }

Agent::Agent(Loop& event_loop, config::Config first_config)
    : loop(event_loop), config(std::move(first_config)), runtime(config.site) {}

Subscription Agent::run_command(host::Command command, const ChildOptions& options, OnFinished done) {
  auto spawned = spawn_for_duty(runtime, std::move(command), options);
  if (!spawned) {
    return loop.after({},
                      [done = std::move(done), error = spawned.error()] { done(std::unexpected(error)); });
  }
  std::erase_if(children_,
                [](const auto& child) { return std::static_pointer_cast<RunningChild>(child)->reaped; });
  const auto child = std::make_shared<RunningChild>(std::move(*spawned), std::move(done));
  children_.push_back(child);
  const auto report = [weak = std::weak_ptr(child)](bool exited) {
    const auto self = weak.lock();
    const host::Finished finished = self->process.finish(now());
    self->timeout.reset();
    if (exited) {
      self->exit.reset();
      self->reaped = true;
    }
    if (const OnFinished tell = std::exchange(self->done, nullptr)) {
      tell(finished);
    }
  };
  child->exit = loop.on_readable(child->process.child().fd(), [report] { report(true); });
  child->timeout = loop.after(options.timeout, [report] { report(false); });
  return {child.get(), [weak = std::weak_ptr(child)](void*) {
            if (const auto self = weak.lock()) {
              self->done = nullptr;
              self->process.child().signal(SIGKILL);
            }
          }};
}

Subscription Agent::run_verb(const Strings& arguments, const ChildOptions& options, OnFinished done) {
  host::Command command{.arguments = {host::agent_program(), "--accepted", runtime.site().state_dir}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  return run_command(std::move(command), options, std::move(done));
}

void Agent::record_event(std::string_view kind, std::string_view text) const {
  log::info("{}", text);
  control::record_event(runtime.site(), kind, text);
}

}  // namespace etcd_agent::daemon
