// Processes that need not be our children. Nothing here can block on a stalled disk.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "etcd_agent/base/fd.hpp"

namespace etcd_agent::host {

// A PID is reused; with the start time it names one process.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t started = 0;

  bool operator==(const ProcessId&) const = default;
};

[[nodiscard]] std::optional<ProcessId> identify(pid_t pid);
[[nodiscard]] ProcessId this_process();
[[nodiscard]] std::vector<ProcessId> with_descendants(ProcessId process);
[[nodiscard]] Path proc_dir(pid_t pid);

// A descriptor that is readable once every thread has gone. Empty if that has already happened.
[[nodiscard]] Fd open_process(ProcessId process);
[[nodiscard]] bool is_alive(ProcessId process);
// It has been killed or has exited, and the kernel is closing its files.
[[nodiscard]] bool is_exiting(pid_t pid);
void send_signal(ProcessId process, int number);

// SIGTERM, then after `grace` SIGKILL. False if a thread of it outlives the deadline.
[[nodiscard]] bool end_process(ProcessId process, Duration grace, Instant deadline);

// What a process's threads are doing; the times are totals since it started.
struct Activity {
  bool stopped = false;
  bool in_disk_wait = false;
  bool runnable = false;
  Duration on_cpu{};
  Duration waiting_for_cpu{};
};
[[nodiscard]] Activity sample_activity(pid_t pid);

}  // namespace etcd_agent::host
