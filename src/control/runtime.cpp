#include "etcd_agent/control/runtime.hpp"

#include <poll.h>

#include <array>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/host/changes.hpp"
#include "record_files.hpp"

namespace etcd_agent::control {
namespace {

constexpr std::string_view spent_marker = "initial-start-spent";
constexpr FileOptions until_reboot{.mode = 0644, .durable = false};

// The HA manager watches this process: etcd, or the operation that holds it down.
Result<> update_pid_file(const config::Site& site, const Records& records) {
  if (!site.under_systemd()) {
    return {};
  }
  const bool in_maintenance = records.operation && records.held() && records.wanted();
  const bool nothing_runs =
      !records.alive || (records.launch.phase == policy::Phase::refused && !records.launch.served);
  if ((nothing_runs && !in_maintenance) || !config::wants_pid_file(site.state_dir)) {
    return remove_file(site.pid_file);
  }
  const pid_t pid = in_maintenance ? records.operation->process.pid : records.launch.process.pid;
  TRY(write_if_changed(site.pid_file, fmt::format("{}\n", pid), until_reboot));
  return {};
}

Result<> spend_initial_start(const config::Site& site) {
  TRY(make_directories(site.state_dir));
  return write_atomically(site.state_dir / spent_marker, "", {.mode = 0644});
}

}  // namespace

std::string_view name_of(Asker asker) {
  constexpr std::array names{"this host's role", "the HA manager", "an operator", "systemctl", "adoption"};
  return names.at(std::to_underlying(asker));
}

Started describe_start(const config::Config& config, Path binary, Version version, Strings flags) {
  // Before these releases, a lone member could acknowledge a write that it had not yet logged.
  const bool safe_to_kill = version >= (version.minor == 4 ? Version{3, 4, 21} : Version{3, 5, 5});
  const bool has_journal = config.site.under_systemd();
  return {.binary = std::move(binary),
          .version = version,
          .base_dir = config.data.base_dir,
          .flags = std::move(flags),
          .endpoint = config.endpoint(),
          .settings = config::start_settings(config),
          .log_file = config.etcd.log_file.empty() && !has_journal ? config.site.state_dir / "etcd.log"
                                                                   : config.etcd.log_file,
          .stop_grace = std::max<Duration>(config.service.stop_grace, safe_to_kill ? 0s : 2s),
          .at = wall_now()};
}

policy::Facts Records::facts() const {
  return {.goal = goal.want,
          .asked_by = std::string(name_of(goal.by)),
          .deadline = goal.deadline,
          .phase = launch.awaits_cluster && launch.phase == policy::Phase::checking ? policy::Phase::waiting
                                                                                    : launch.phase,
          .note = launch.note,
          .pid = launch.process.pid,
          .alive = alive,
          .operation = operation ? operation->name : "",
          .operation_holds_etcd = held(),
          .operation_pauses_etcd = operation && operation->pauses_etcd,
          .paused = paused};
}

Result<> Runtime::create() const { return make_directories(site_.runtime_dir); }

Records Runtime::read() const {
  // update writes them in the other order, so a new goal is never seen beside the launch before it.
  Records records{.goal = load_record<Goal>(*this).value_or(Goal{}),
                  .launch = load_record<Launch>(*this).value_or(Launch{}),
                  .operation = load_record<OperationRecord>(*this),
                  .paused = is_present(path("paused"))};
  records.alive = host::is_alive(records.launch.process);
  if (records.operation && !host::is_alive(records.operation->process)) {
    records.operation.reset();
  }
  return records;
}

Result<Records> Runtime::wait_until(Instant deadline, const std::function<bool(const Records&)>& done) const {
  if (Records records = read(); done(records)) {
    return records;
  }
  const host::Changes changes = TRY(host::Changes::in_directory(site_.runtime_dir));
  for (;;) {
    Records records = read();
    if (done(records) || now() >= deadline) {
      return records;
    }
    const Fd launch = host::open_process(records.launch.process);
    const Fd operation = records.operation ? host::open_process(records.operation->process) : Fd();
    if (records.alive == static_cast<bool>(launch) &&
        records.operation.has_value() == static_cast<bool>(operation)) {
      std::array<pollfd, 3> watched{
          {{changes.fd(), POLLIN}, {launch.get(), POLLIN}, {operation.get(), POLLIN}}};
      ::poll(watched.data(), watched.size(), poll_timeout(deadline));
      changes.clear();
    }
  }
}

Result<Records> Runtime::update(const std::function<void(Records&)>& change) const {
  TRY(create());
  // Not the directory itself, which any user could lock.
  const Fd lock = TRY(lock_file(path("records.lock"), now() + 3s));
  const Records before = read();
  Records records = before;
  change(records);
  records.alive = host::is_alive(records.launch.process);

  const bool asked = records.goal.serial != before.goal.serial && records.goal.by != Asker::role;
  if ((asked || records.serving()) && !initial_start_spent()) {
    log::if_failed(spend_initial_start(site_));
  }
  log::if_failed(update_pid_file(site_, records));
  if (records.launch != before.launch) {
    TRY(save_record(*this, records.launch));
  }
  if (records.goal != before.goal) {
    TRY(save_record(*this, records.goal));
  }
  return records;
}

Result<> Runtime::refresh_pid_file() const {
  TRY(update([](Records&) {}));
  return {};
}

bool Runtime::initial_start_spent() const { return is_present(site_.state_dir / spent_marker); }

Result<> Runtime::set_paused(bool paused) const {
  TRY(create());
  return paused ? write_atomically(path("paused"), "", until_reboot) : remove_file(path("paused"));
}

std::optional<Ending> Runtime::ending() const { return load_record<Ending>(*this); }

Result<> Runtime::announce(const Ending& ending) const { return save_record(*this, ending); }

Result<> Runtime::note_volume_user(host::ProcessId process) const {
  TRY(make_directories(path("volume-users")));
  std::ignore = volume_users();  // drops those that have ended
  return write_atomically(path("volume-users") / fmt::format("{}-{}", process.pid, process.started), "",
                          until_reboot);
}

std::vector<host::ProcessId> Runtime::volume_users() const {
  std::vector<host::ProcessId> users;
  for (const Path& file : list_directory(path("volume-users")).value_or(std::vector<Path>())) {
    const std::string name = file.filename();
    const auto parts = split(name, '-');
    const host::ProcessId process{
        .pid = static_cast<pid_t>(parse_integer(parts.front()).value_or(0)),
        .started = static_cast<std::uint64_t>(parse_integer(parts.back()).value_or(0))};
    if (host::is_alive(process)) {
      users.push_back(process);
    } else if (process.pid != 0) {
      std::ignore = remove_file(file);
    }
  }
  return users;
}

void want_run(Records& records, Asker by, std::optional<Instant> deadline) {
  records.goal = {
      .want = policy::Goal::run, .by = by, .serial = records.goal.serial + 1, .deadline = deadline};
  if (records.launch.phase == policy::Phase::refused || records.launch.phase == policy::Phase::ended) {
    enter(records.launch, policy::Phase::none, "etcd is about to start");
  }
}

void want_stop(Records& records, Asker by) {
  if (records.goal.want != policy::Goal::stop) {
    records.goal = {.want = policy::Goal::stop, .by = by, .serial = records.goal.serial + 1};
  }
}

void enter(Launch& launch, policy::Phase phase, std::string note) {
  if (launch.phase != phase) {
    launch.since = now();
  }
  launch.phase = phase;
  launch.note = std::move(note);
}

}  // namespace etcd_agent::control
