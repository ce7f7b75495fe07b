#include "etcd_agent/host/child.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "etcd_agent/base/units.hpp"

namespace etcd_agent::host {
namespace {

// How long a killed child gets to go. One stuck on a stalled disk is left behind rather than waited for.
constexpr Duration time_to_die = 200ms;

Result<Fd> memory_file(std::string_view content) {
  Fd fd(::memfd_create("etcd-agent", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd) {
    return fail_errno("cannot make a memory file");
  }
  TRY(write_all(fd.get(), content));
  ::lseek(fd.get(), 0, SEEK_SET);
  return fd;
}

// Sparse, and sealed at its size, so that a child cannot fill the memory.
Result<Fd> output_file() {
  Fd fd = TRY(memory_file(""));
  if (::ftruncate(fd.get(), 16 * MiB) != 0 || ::fcntl(fd.get(), F_ADD_SEALS, F_SEAL_GROW) != 0) {
    return fail_errno("cannot size a memory file");
  }
  return fd;
}

std::string written_to(const Fd& file) {
  std::string text(std::max<off_t>(::lseek(file.get(), 0, SEEK_CUR), 0), '\0');
  text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

Path beside_this_program(std::string_view name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / name;
}

}  // namespace

std::string Exit::text() const {
  if (signal == 0) {
    return fmt::format("exited with code {}", code);
  }
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", signal);
}

Child::~Child() {
  if (pidfd_ && !exit_) {
    signal(SIGKILL);
    wait(now() + time_to_die);
  }
}

void Child::signal(int number) const {
  if (!exit_) {
    ::kill(-pid_, number);
  }
}

std::optional<Exit> Child::wait(Instant deadline) {
  if (int status = 0; !exit_ && wait_readable(fd(), deadline) && ::waitpid(pid_, &status, 0) == pid_) {
    exit_ = WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
  }
  return exit_;
}

Result<std::string> Finished::result(std::string_view name) const {
  if (timed_out) {
    return fail_with(ETIME, "{} did not finish in time", name);
  }
  if (exit.ok()) {
    return output;
  }
  const auto said = lines(errors);
  return said.empty() ? fail("{} {}", name, exit.text()) : fail("{}", trim(said.back()).substr(0, 2000));
}

Result<CapturedChild> CapturedChild::spawn(Command command, std::string_view input) {
  const Fd in = TRY(memory_file(input));
  Fd output = TRY(output_file());
  Fd errors = TRY(output_file());
  command.input = command.input < 0 ? in.get() : command.input;
  command.output = command.output < 0 ? output.get() : command.output;
  command.errors = command.errors < 0 ? errors.get() : command.errors;
  Child child = TRY(Child::spawn(command));
  return CapturedChild(std::move(child), std::move(output), std::move(errors));
}

Finished CapturedChild::finish(Instant deadline) {
  const auto exit = child_.wait(deadline);
  if (!exit) {
    child_.signal(SIGKILL);
  }
  return {.exit = exit.value_or(Exit{.signal = SIGKILL}),
          .timed_out = !exit,
          .output = written_to(output_),
          .errors = written_to(errors_)};
}

Result<Finished> run(const Command& command, Duration timeout, std::string_view input) {
  CapturedChild child = TRY(CapturedChild::spawn(command, input));
  return child.finish(now() + timeout);
}

Result<std::string> output_of(const Command& command, Duration timeout, std::string_view input) {
  const Finished finished = TRY(run(command, timeout, input));
  return finished.result(command.arguments.front());
}

Result<Path> find_program(const std::string& name) {
  if (name.contains('/')) {
    return name;
  }
  const char* configured = ::secure_getenv("PATH");
  const std::string search =
      fmt::format("{}:/usr/sbin:/usr/bin:/sbin:/bin", configured != nullptr ? configured : "");
  for (const std::string_view directory : split(search, ':')) {
    if (Path path = Path(directory) / name; path.is_absolute() && ::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return fail_with(ENOENT, "cannot find the program {}", name);
}

Path agent_program() { return beside_this_program("etcd-agent"); }

Path service_program() { return beside_this_program("etcd-agent-service"); }

std::vector<char*> c_strings(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) {
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace etcd_agent::host
