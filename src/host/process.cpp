#include "etcd_agent/host/process.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::host {
namespace {

// The fields of a stat file that we use; proc(5) numbers them.
struct Stat {
  char state = '?';
  std::int64_t parent = 0;
  std::int64_t flags = 0;
  std::int64_t cpu_ticks = 0;
  std::uint64_t started = 0;
};

std::optional<Stat> read_stat(const Path& task) {
  const std::string text = read_file(task / "stat").value_or("");
  const auto fields =
      words(std::string_view(text).substr(text.rfind(')') + 1));  // the name may hold anything
  const auto field = [&](std::size_t number) { return parse_integer(fields[number - 3]).value_or(0); };
  if (fields.size() < 20) {
    return std::nullopt;
  }
  return Stat{.state = fields[0][0],
              .parent = field(4),
              .flags = field(9),
              .cpu_ticks = field(14) + field(15),
              .started = static_cast<std::uint64_t>(field(22))};
}

std::vector<Path> threads_of(pid_t pid) {
  return list_directory(proc_dir(pid) / "task").value_or(std::vector<Path>());
}

void signal_through(const Fd& pidfd, int number) {
  ::syscall(SYS_pidfd_send_signal, pidfd.get(), number, nullptr, 0);
}

}  // namespace

Path proc_dir(pid_t pid) { return Path("/proc") / std::to_string(pid); }

std::optional<ProcessId> identify(pid_t pid) {
  const auto stat = pid > 0 ? read_stat(proc_dir(pid)) : std::nullopt;
  return stat ? std::optional(ProcessId{.pid = pid, .started = stat->started}) : std::nullopt;
}

ProcessId this_process() { return identify(::getpid()).value_or(ProcessId{}); }

Fd open_process(ProcessId process) {
  Fd pidfd(process.pid > 0 ? static_cast<int>(::syscall(SYS_pidfd_open, process.pid, 0)) : -1);
  return pidfd && identify(process.pid) == process && !wait_readable(pidfd.get(), now()) ? std::move(pidfd)
                                                                                         : Fd();
}

bool is_alive(ProcessId process) { return static_cast<bool>(open_process(process)); }

bool is_exiting(pid_t pid) {
  constexpr std::int64_t pf_exiting = 4;
  const auto stat = read_stat(proc_dir(pid));
  return !stat || (stat->flags & pf_exiting) != 0;
}

void send_signal(ProcessId process, int number) { signal_through(open_process(process), number); }

std::vector<ProcessId> with_descendants(ProcessId process) {
  std::multimap<std::int64_t, ProcessId> by_parent;
  for (const Path& entry : list_directory("/proc").value_or(std::vector<Path>())) {
    const auto pid = parse_integer(entry.filename().native());
    if (const auto stat = pid ? read_stat(entry) : std::nullopt; pid && stat) {
      by_parent.emplace(stat->parent, ProcessId{.pid = static_cast<pid_t>(*pid), .started = stat->started});
    }
  }
  std::vector<ProcessId> family{process};
  for (std::size_t next = 0; next < family.size(); ++next) {
    while (auto child = by_parent.extract(family[next].pid)) {
      family.push_back(child.mapped());
    }
  }
  return family;
}

bool end_process(ProcessId process, Duration grace, Instant deadline) {
  const Fd pidfd = open_process(process);
  if (!pidfd) {
    return true;
  }
  if (grace > Duration::zero()) {
    signal_through(pidfd, SIGTERM);
    wait_readable(pidfd.get(), std::min(now() + grace, deadline));
  }
  signal_through(pidfd, SIGKILL);
  return wait_readable(pidfd.get(), deadline);
}

Activity sample_activity(pid_t pid) {
  Activity activity;
  std::chrono::nanoseconds waiting{};
  for (const Path& thread : threads_of(pid)) {
    const char state = read_stat(thread).value_or(Stat{}).state;
    activity.stopped |= state == 'T' || state == 't';
    activity.in_disk_wait |= state == 'D';
    activity.runnable |= state == 'R';
    const std::string schedule = read_file(thread / "schedstat").value_or("");
    if (const auto fields = words(schedule); fields.size() > 1) {
      waiting += std::chrono::nanoseconds(parse_integer(fields[1]).value_or(0));
    }
  }
  activity.waiting_for_cpu = std::chrono::duration_cast<Duration>(waiting);
  activity.on_cpu = read_stat(proc_dir(pid)).value_or(Stat{}).cpu_ticks * 1000ms / ::sysconf(_SC_CLK_TCK);
  return activity;
}

}  // namespace etcd_agent::host
