// systemd over sd-bus. Every call blocks, up to the deadline given to connect.
#pragma once

#include <systemd/sd-bus.h>

#include <cstdint>
#include <functional>
#include <string>

#include "etcd_agent/base/handle.hpp"
#include "etcd_agent/base/time.hpp"

namespace etcd_agent::host {

struct UnitState {
  std::string active;  // ActiveState
  std::string job;     // the type of the job under way, if any
  pid_t main_pid = 0;

  [[nodiscard]] bool is_down() const { return job.empty() && (active == "inactive" || active == "failed"); }
};

class Systemd {
 public:
  enum class Job : std::uint8_t { start, stop };

  static Result<Systemd> connect(Instant deadline);

  Result<UnitState> state(const std::string& unit);
  // The type of the unit's job under way; cheaper than state.
  Result<std::string> job_of(const std::string& unit);
  Result<std::string> unit_property(const std::string& unit, const char* name);
  Result<bool> needs_reload(const std::string& unit);
  Result<bool> is_enabled(const std::string& unit);
  Result<bool> is_shutting_down();
  // Whether any thread is left in the unit's cgroup. A stop job can end while some are.
  Result<bool> has_processes(const std::string& unit);

  // A unit that does not exist gives ENOENT.
  Result<> queue(Job job, const std::string& unit);
  // Waits for the job's end, whatever its result. `meanwhile` is called once systemd has taken the job.
  Result<> run(Job job, const std::string& unit, const std::function<void()>& meanwhile = [] {});
  // Waits for the end of the unit's current job, if it has one.
  Result<> settle(const std::string& unit);
  Result<> reset_failed(const std::string& unit);
  Result<> set_enabled(const std::string& unit, bool enabled);
  Result<> reload();

 private:
  using Message = Handle<sd_bus_message, sd_bus_message_unref>;

  Systemd(Handle<sd_bus, sd_bus_close_unref> bus, Instant deadline)
      : bus_(std::move(bus)), deadline_(deadline) {}

  template <class... Args>
  Result<Message> call(const std::string& path, const char* interface, const char* method, const char* types,
                       Args... args);
  template <class... Args>
  Result<Message> call_manager(const char* method, const char* types, Args... args);
  template <class... Outputs>
  Result<Message> get(const std::string& path, const char* interface, const char* name, const char* type,
                      Outputs... outputs);
  Result<std::string> get_text(const std::string& path, const char* interface, const char* name);
  Result<std::string> submit(Job job, const std::string& unit);
  Result<> await(const std::function<Result<std::string>()>& job_path, const std::string& unit);

  Handle<sd_bus, sd_bus_close_unref> bus_;
  Instant deadline_;
};

}  // namespace etcd_agent::host
