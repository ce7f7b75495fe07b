#include <unistd.h>

#include <iostream>
#include <thread>

#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/status.hpp"
#include "etcd_agent/daemon/daemon.hpp"
#include "etcd_agent/doctor/overview.hpp"

namespace etcd_agent::cli {
namespace {

Result<Json> gather_status(const Invocation& invocation) {
  auto config = invocation.config();
  const control::Runtime runtime(config ? config->site : invocation.site());
  if (!config) {
    config = config::load_accepted(runtime.site().state_dir);
  }
  auto report = control::current_status(runtime, now() + 10s);
  if (report && config) {
    doctor::complete_status(*report, *config);
  }
  return report;
}

Result<> show_status(const Invocation& invocation, bool watch) {
  const bool redraw = watch && !invocation.json && ::isatty(STDOUT_FILENO) != 0;
  for (policy::Status shown;; std::this_thread::sleep_for(500ms)) {
    Json report = TRY(gather_status(invocation));
    const std::string text = doctor::status_text(report);
    report.erase("lines");
    if (const policy::Status status = control::status_in(report);
        std::exchange(shown, status) != status || redraw) {
      invocation.print(report, (redraw ? "\x1b[H\x1b[2J" : "") + text);
    }
    if (!watch || !std::cout) {
      return {};
    }
  }
}

Result<> show_events(const Invocation& invocation, std::size_t last) {
  const auto events = TRY(control::read_events(invocation.site()));
  Json listed = Json::array();
  Strings text;
  for (const control::Event& event : std::span(events).last(std::min(last, events.size()))) {
    listed.push_back({{"time", format_time(event.time)}, {"kind", event.kind}, {"text", event.text}});
    text.push_back(fmt::format("{}  {:<8} {}", format_time(event.time), event.kind, one_line(event.text)));
  }
  invocation.print(listed, join(text, "\n"));
  return {};
}

Result<> probe(Invocation& invocation, const Path& runtime_dir) {
  const policy::Status status =
      daemon::probe_once(control::Runtime({.runtime_dir = runtime_dir}).read(), invocation.accepted_in);
  invocation.json = true;
  invocation.print({{"state", policy::name_of(status.state)}, {"reason", status.reason}}, "");
  return {};
}

}  // namespace

void add_status_commands(Commands& commands) {
  const auto watch = std::make_shared<bool>();
  commands
      .add("status", "Show etcd's state, and why", {.reports = true, .example = "etcd-agent status --watch"},
           [watch](Invocation& invocation) { return show_status(invocation, *watch); })
      .add_flag("--watch", *watch, "Follow it until interrupted");

  const auto last = std::make_shared<std::size_t>(SIZE_MAX);
  commands
      .add("events", "Show what has happened on this host",
           {.reports = true, .example = "etcd-agent events --last 20"},
           [last](Invocation& invocation) { return show_events(invocation, *last); })
      .add_option("-n,--last", *last, "Only the newest N")
      ->type_name("N");

  const auto runtime_dir = std::make_shared<Path>();
  commands
      .add("probe", "Probe etcd once", {.hidden = true},
           [runtime_dir](Invocation& invocation) { return probe(invocation, *runtime_dir); })
      .add_option("runtime-dir", *runtime_dir)
      ->required();
}

}  // namespace etcd_agent::cli
