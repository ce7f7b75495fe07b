#include "etcd_agent/host/systemd.hpp"

#include <unistd.h>

#include <cstdlib>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::host {
namespace {

constexpr const char* bus_name = "org.freedesktop.systemd1";
constexpr const char* manager_path = "/org/freedesktop/systemd1";
constexpr const char* manager_interface = "org.freedesktop.systemd1.Manager";
constexpr const char* unit_interface = "org.freedesktop.systemd1.Unit";
constexpr const char* service_interface = "org.freedesktop.systemd1.Service";

std::string unit_path(const std::string& unit) {
  char* path = nullptr;
  ::sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), &path);
  const Handle<char, std::free> owner(path);
  return path != nullptr ? path : "";
}

std::uint64_t microseconds_until(Instant deadline) {
  return std::uint64_t{1000} * std::max(poll_timeout(deadline), 1);
}

int note_ended_job(sd_bus_message* signal, void* ended, sd_bus_error* /*error*/) {
  std::uint32_t id = 0;
  const char* path = nullptr;
  if (::sd_bus_message_read(signal, "uo", &id, &path) > 0) {
    static_cast<Strings*>(ended)->emplace_back(path);
  }
  return 0;
}

}  // namespace

Result<Systemd> Systemd::connect(Instant deadline) {
  // Root has a socket of its own, which works when the bus daemon does not, as during a shutdown.
  const bool direct = ::geteuid() == 0;
  sd_bus* raw = nullptr;
  int result = direct ? ::sd_bus_new(&raw) : ::sd_bus_open_system(&raw);
  Handle<sd_bus, sd_bus_close_unref> bus(raw);
  if (direct && result >= 0) {
    ::sd_bus_set_address(raw, "unix:path=/run/systemd/private");
    result = ::sd_bus_start(raw);
  }
  // sd_bus_call would wait for the greeting past any timeout.
  while (result >= 0 && ::sd_bus_is_ready(raw) <= 0) {
    result = now() < deadline ? ::sd_bus_process(raw, nullptr) : -ETIMEDOUT;
    result = result == 0 ? ::sd_bus_wait(raw, microseconds_until(deadline)) : result;
  }
  if (result < 0) {
    return fail_with(-result, "cannot reach systemd (on a host without it, set agent.runner = \"process\")");
  }
  return Systemd(std::move(bus), deadline);
}

template <class... Args>
Result<Systemd::Message> Systemd::call(const std::string& path, const char* interface, const char* method,
                                       const char* types, Args... args) {
  sd_bus_error error{};
  const Handle<sd_bus_error, sd_bus_error_free> error_owner(&error);
  sd_bus_message* reply = nullptr;
  ::sd_bus_set_method_call_timeout(bus_.get(), microseconds_until(deadline_));
  const int result = ::sd_bus_call_method(bus_.get(), bus_name, path.c_str(), interface, method, &error,
                                          &reply, types, args...);
  if (result < 0) {
    const bool missing = ::sd_bus_error_has_name(&error, "org.freedesktop.systemd1.NoSuchUnit") != 0;
    return std::unexpected(
        Error{fmt::format("systemd's {} failed: {}", method, error.message != nullptr ? error.message : ""),
              missing ? ENOENT : -result});
  }
  return Message(reply);
}

template <class... Args>
Result<Systemd::Message> Systemd::call_manager(const char* method, const char* types, Args... args) {
  return call(manager_path, manager_interface, method, types, args...);
}

// Text in `outputs` lives as long as the returned message.
template <class... Outputs>
Result<Systemd::Message> Systemd::get(const std::string& path, const char* interface, const char* name,
                                      const char* type, Outputs... outputs) {
  Message reply = TRY(call(path, "org.freedesktop.DBus.Properties", "Get", "ss", interface, name));
  if (const int result = ::sd_bus_message_read(reply.get(), "v", type, outputs...); result < 0) {
    return fail_with(-result, "cannot read systemd's {}", name);
  }
  return reply;
}

Result<std::string> Systemd::get_text(const std::string& path, const char* interface, const char* name) {
  const char* text = "";
  const Message reply = TRY(get(path, interface, name, "s", &text));
  return text;
}

Result<std::string> Systemd::unit_property(const std::string& unit, const char* name) {
  return get_text(unit_path(unit), unit_interface, name);
}

Result<std::string> Systemd::job_of(const std::string& unit) {
  std::uint32_t id = 0;
  const char* path = "";
  const Message reply = TRY(get(unit_path(unit), unit_interface, "Job", "(uo)", &id, &path));
  // It may end between the two calls.
  return id == 0 ? "" : get_text(path, "org.freedesktop.systemd1.Job", "JobType").value_or("");
}

Result<UnitState> Systemd::state(const std::string& unit) {
  UnitState state;
  state.job = TRY(job_of(unit));
  state.active = TRY(unit_property(unit, "ActiveState"));
  std::uint32_t pid = 0;
  TRY(get(unit_path(unit), service_interface, "MainPID", "u", &pid));
  state.main_pid = static_cast<pid_t>(pid);
  return state;
}

Result<bool> Systemd::needs_reload(const std::string& unit) {
  int needed = 0;
  TRY(get(unit_path(unit), unit_interface, "NeedDaemonReload", "b", &needed));
  return needed != 0;
}

Result<bool> Systemd::is_enabled(const std::string& unit) {
  const auto reply = call_manager("GetUnitFileState", "s", unit.c_str());
  if (!reply) {
    return reply.error().number == ENOENT ? Result<bool>(false) : std::unexpected(reply.error());
  }
  const char* state = "";
  ::sd_bus_message_read(reply->get(), "s", &state);
  return std::string_view(state) == "enabled";
}

Result<bool> Systemd::is_shutting_down() {
  return TRY(get_text(manager_path, manager_interface, "SystemState")) == "stopping";
}

Result<bool> Systemd::has_processes(const std::string& unit) {
  const std::string group = TRY(get_text(unit_path(unit), service_interface, "ControlGroup"));
  if (group.empty()) {
    return false;
  }
  for (const std::string_view root : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    if (const auto events = read_file(fmt::format("{}{}/cgroup.events", root, group))) {
      return events->contains("populated 1");
    }
  }
  return !read_file(fmt::format("/sys/fs/cgroup/systemd{}/tasks", group)).value_or("").empty();  // cgroup v1
}

Result<std::string> Systemd::submit(Job job, const std::string& unit) {
  const Message reply =
      TRY(call_manager(job == Job::start ? "StartUnit" : "StopUnit", "ss", unit.c_str(), "replace"));
  const char* path = "";
  ::sd_bus_message_read(reply.get(), "o", &path);
  return path;
}

Result<> Systemd::queue(Job job, const std::string& unit) {
  TRY(submit(job, unit));
  return {};
}

Result<> Systemd::await(const std::function<Result<std::string>()>& job_path, const std::string& unit) {
  Strings ended;
  sd_bus_slot* raw = nullptr;
  int result = ::sd_bus_match_signal(bus_.get(), &raw, nullptr, manager_path, manager_interface, "JobRemoved",
                                     note_ended_job, &ended);
  const Handle<sd_bus_slot, sd_bus_slot_unref> slot(raw);
  const std::string path = TRY(job_path());
  while (result >= 0 && path != "/" && !contains(ended, path)) {
    result = now() < deadline_ ? ::sd_bus_process(bus_.get(), nullptr) : -ETIMEDOUT;
    result = result == 0 ? ::sd_bus_wait(bus_.get(), microseconds_until(deadline_)) : result;
  }
  if (result < 0) {
    return fail_with(-result, "systemd has not finished with {}", unit);
  }
  return {};
}

Result<> Systemd::run(Job job, const std::string& unit, const std::function<void()>& meanwhile) {
  const auto submitted_job = [&]() -> Result<std::string> {
    std::string path = TRY(submit(job, unit));
    meanwhile();
    return path;
  };
  return await(submitted_job, unit);
}

Result<> Systemd::settle(const std::string& unit) {
  const auto current_job = [&]() -> Result<std::string> {
    std::uint32_t id = 0;
    const char* path = "/";
    const Message reply = TRY(get(unit_path(unit), unit_interface, "Job", "(uo)", &id, &path));
    return path;
  };
  return await(current_job, unit);
}

Result<> Systemd::reset_failed(const std::string& unit) {
  if (TRY(unit_property(unit, "ActiveState")) == "failed") {
    TRY(call_manager("ResetFailedUnit", "s", unit.c_str()));
  }
  return {};
}

Result<> Systemd::set_enabled(const std::string& unit, bool enabled) {
  TRY(enabled ? call_manager("EnableUnitFiles", "asbb", 1, unit.c_str(), 0, 0)
              : call_manager("DisableUnitFiles", "asb", 1, unit.c_str(), 0));
  return {};
}

Result<> Systemd::reload() {
  TRY(call_manager("Reload", ""));
  return {};
}

}  // namespace etcd_agent::host
