// The one file that uses Boost.Process.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// Boost.Process 1.81 needs these two first.
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
#define BOOST_PROCESS_USE_STD_FS
#include <boost/asio/io_context.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <boost/process/v2/process.hpp>
#include <csignal>

#include "etcd_agent/host/child.hpp"

namespace etcd_agent::host {
namespace {

namespace bp = boost::process::v2;

Strings environment_for(const Command& command) {
  Strings variables;
  for (const auto& [name, value] : command.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string name(variable.substr(0, variable.find('=')));
    const bool is_private = name == "NOTIFY_SOCKET" || name.starts_with("WATCHDOG_") ||
                            (name.starts_with("ETCD_") && name != "ETCD_UNSUPPORTED_ARCH");
    if (!command.environment.contains(name) && (command.inherit_environment ? !is_private : name == "PATH")) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

// The default launcher allocates after its fork, in a copy where another thread's lock stays held for ever.
// vfork leaves those threads running, and has no page tables to copy.
using Launcher = bp::posix::vfork_launcher;

// A Boost.Process initializer. on_exec_setup runs in the parent's memory, so it makes only system calls.
struct ChildSetup {
  const Command& command;
  const char* const* environment;
  int null_device;
  pid_t parent = ::getpid();

  bp::error_code on_setup(Launcher& launcher, const Path& /*program*/,
                          const char* const*& /*arguments*/) const {
    launcher.env = environment;
    return {};
  }

  bp::error_code on_exec_setup(Launcher& /*launcher*/, const Path& /*program*/,
                               const char* const*& /*arguments*/) const {
    // The daemon runs ahead of other work so that its probes are on time. Its children do not.
    ::setpriority(PRIO_PROCESS, 0, std::max(::getpriority(PRIO_PROCESS, 0), 0));
    reset_signals();
    // A change of user clears the death signal, so that comes first.
    if (::setpgid(0, 0) != 0 || !redirect() || (command.account && !become(*command.account)) ||
        ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) {
      return {errno, bp::system_category()};
    }
    if (::getppid() != parent) {
      ::_exit(EXIT_FAILURE);
    }
    return {};
  }

  // Boost.Process would call exit, and so run the parent's destructors.
  // Version 1.81 looks for this hook with other arguments than it passes.
  [[noreturn]] static void on_exec_error(const auto&... /*unused*/) { ::_exit(EXIT_FAILURE); }

  [[nodiscard]] bool redirect() const {
    const auto attach = [&](int from, int to) { return ::dup2(from < 0 ? null_device : from, to) >= 0; };
    const bool attached = attach(command.input, STDIN_FILENO) && attach(command.output, STDOUT_FILENO) &&
                          attach(command.errors, STDERR_FILENO);
    ::closefrom(STDERR_FILENO + 1);
    return attached;
  }

  static void reset_signals() {
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    for (const int number : {SIGPIPE, SIGTERM, SIGINT, SIGHUP}) {
      ::signal(number, SIG_DFL);
    }
  }
};

// Only after its exec: the parent waits for that, and on a busy host would wait for long.
void give_idle_priority(pid_t group) {
  constexpr int whole_group = 2;
  constexpr int idle_class = 3 << 13;
  ::setpriority(PRIO_PGRP, group, 19);
  ::syscall(SYS_ioprio_set, whole_group, group, idle_class);
}

}  // namespace

Result<Child> Child::spawn(const Command& command) {
  if (command.arguments.empty()) {
    return fail("the command is empty");
  }
  const Path program = TRY(find_program(command.arguments.front()));
  const Fd null_device = TRY(open_file("/dev/null", O_RDWR));
  Strings variables = environment_for(command);
  const std::vector<char*> environment = c_strings(variables);
  const Strings arguments(command.arguments.begin() + 1, command.arguments.end());

  boost::asio::io_context context;
  bp::error_code error;
  const ChildSetup setup{
      .command = command, .environment = environment.data(), .null_device = null_device.get()};
  Launcher launcher;
  bp::process process = launcher(context.get_executor(), error, program, arguments, setup);
  if (error) {
    if (launcher.pid > 0) {
      ::waitpid(launcher.pid, nullptr, 0);  // Boost.Process leaves a zombie after a failed exec
    }
    return fail_with(error.value(), "cannot run {}", program);
  }
  if (command.idle_priority) {
    give_idle_priority(process.id());
  }
  Fd pidfd(static_cast<int>(::syscall(SYS_pidfd_open, process.id(), 0)));
  if (!pidfd) {
    return fail_errno("cannot watch {}", program);
  }
  return Child(process.detach().id(), std::move(pidfd));
}

}  // namespace etcd_agent::host
