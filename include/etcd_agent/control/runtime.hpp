// The runtime directory. It is emptied by a reboot, and a record that cannot be read counts as absent.
#pragma once

#include <functional>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/control/records.hpp"

namespace etcd_agent::control {

struct Records {
  Goal goal;
  Launch launch;
  bool alive = false;                        // launch.process
  std::optional<OperationRecord> operation;  // only while its process lives
  bool paused = false;

  [[nodiscard]] bool wanted() const { return goal.want == policy::Goal::run; }
  // etcd itself runs, rather than the launch before it.
  [[nodiscard]] bool etcd_runs() const {
    return alive && (launch.phase == policy::Phase::starting || launch.phase == policy::Phase::serving);
  }
  [[nodiscard]] bool serving() const { return alive && launch.phase == policy::Phase::serving; }
  [[nodiscard]] bool held() const { return operation && operation->holds_etcd; }
  [[nodiscard]] policy::Facts facts() const;
};

class Runtime {
 public:
  explicit Runtime(config::Site site) : site_(std::move(site)) {}

  [[nodiscard]] const config::Site& site() const { return site_; }
  [[nodiscard]] Path path(std::string_view name) const { return site_.runtime_dir / name; }
  Result<> create() const;

  [[nodiscard]] Records read() const;
  // Looks again after each change until `done` or the deadline, and gives what it last saw.
  Result<Records> wait_until(Instant deadline, const std::function<bool(const Records&)>& done) const;

  // Changes the goal and the launch record under a lock, and keeps the pid file in step with them.
  Result<Records> update(const std::function<void(Records&)>& change) const;
  // For when a process that it names has died, which changes no record.
  Result<> refresh_pid_file() const;
  // By etcd serving, or by any explicit start or stop. Unlike the rest, this outlives a reboot.
  [[nodiscard]] bool initial_start_spent() const;
  Result<> set_paused(bool paused) const;

  [[nodiscard]] std::optional<Ending> ending() const;
  Result<> announce(const Ending& ending) const;

  // A stop kills every process noted here, so that nothing of ours holds the volume afterwards.
  Result<> note_volume_user(host::ProcessId process) const;
  [[nodiscard]] std::vector<host::ProcessId> volume_users() const;

 private:
  config::Site site_;
};

// Each makes a new goal, for use inside Runtime::update.
void want_run(Records& records, Asker by, std::optional<Instant> deadline = std::nullopt);
void want_stop(Records& records, Asker by);
void enter(Launch& launch, policy::Phase phase, std::string note);

}  // namespace etcd_agent::control
