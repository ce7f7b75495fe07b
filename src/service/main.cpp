// etcd-agent-service: what HA managers and etcd.service execute.
#include <getopt.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "service.hpp"

namespace etcd_agent::service {
namespace {

constexpr int exit_usage = 2;
constexpr std::string_view usage =
    "usage: etcd-agent-service [--instance NAME] [--runtime-dir DIR] [--state-dir DIR] [--timeout DURATION]\n"
    "           start|stop|restart|try-restart|force-reload|status";

struct Arguments {
  config::Site site;
  Duration timeout = 14s;  // StarlingX SM allows 15 s, and does not say so
  std::string verb;
};

Result<Arguments> parse_arguments(int argc, char** argv) {
  constexpr std::array<option, 5> options{{{"instance", required_argument, nullptr, 'i'},
                                           {"runtime-dir", required_argument, nullptr, 'r'},
                                           {"state-dir", required_argument, nullptr, 's'},
                                           {"timeout", required_argument, nullptr, 't'}}};
  Arguments arguments;
  std::optional<Path> runtime_dir;
  std::optional<Path> state_dir;
  for (int letter = 0; (letter = ::getopt_long(argc, argv, "", options.data(), nullptr)) != -1;) {
    if (letter == 'i') {
      TRY(config::check_instance_name(optarg));
      arguments.site = config::site_of(optarg);
    } else if (letter == 'r') {
      runtime_dir = optarg;
    } else if (letter == 's') {
      state_dir = optarg;
    } else if (letter == 't') {
      arguments.timeout = TRY(parse_duration(optarg));
    } else {
      return fail("{}", usage);
    }
  }
  if (optind + 1 != argc) {
    return fail("{}", usage);
  }
  arguments.verb = argv[optind];
  arguments.site.runtime_dir = runtime_dir.value_or(arguments.site.runtime_dir);
  arguments.site.state_dir = state_dir.value_or(arguments.site.state_dir);
  if (is_present(arguments.site.runtime_dir / control::process_runner_marker)) {
    arguments.site.runner = config::Runner::process;
  }
  return arguments;
}

int run(const Arguments& arguments) {
  const control::Runtime runtime(arguments.site);
  const Instant deadline = now() + arguments.timeout;
  const std::string& verb = arguments.verb;
  if (verb == "status") {
    return print_status(runtime, deadline);
  }
  if (verb == "launch") {
    log::open("etcd-agent-service", log::Level::info);
    log::error("{}", launch(runtime).message);
    return control::exit_refused;
  }
  const std::map<std::string_view, std::function<Result<>()>> actions{
      {"start", [&] { return control::start(runtime, control::Asker::manager, deadline); }},
      {"stop", [&] { return control::stop(runtime, control::Asker::manager, deadline); }},
      {"restart", [&] { return control::restart(runtime, control::Asker::manager, deadline); }},
      {"try-restart", [&] { return try_restart(runtime, deadline); }},
      {"force-reload", [&] { return force_reload(runtime, deadline); }},
      {"started", [&] { return on_started(runtime); }},
      {"stopping", [&] { return on_stopping(runtime); }},
      {"stopped", [&] { return on_stopped(runtime); }},
  };
  if (!actions.contains(verb)) {
    fmt::print(stderr, "{}\n", usage);
    return exit_usage;
  }
  const Result<> result = actions.at(verb)();
  if (!result) {
    tell_of_failure(runtime, verb, result.error());
  }
  return result ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace etcd_agent::service

// NOLINTNEXTLINE(bugprone-exception-escape): out of memory, ending is right
int main(int argc, char** argv) {
  using namespace etcd_agent::service;
  // A manager that has stopped listening must not end a stop half-way.
  std::signal(SIGPIPE, SIG_IGN);
  const auto arguments = parse_arguments(argc, argv);
  if (!arguments) {
    fmt::print(stderr, "{}\n", arguments.error().message);
    return exit_usage;
  }
  return run(*arguments);
}
