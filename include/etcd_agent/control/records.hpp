// What the agent's processes tell each other through the runtime directory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/base/version.hpp"
#include "etcd_agent/config/accepted.hpp"
#include "etcd_agent/host/process.hpp"
#include "etcd_agent/policy/restart.hpp"
#include "etcd_agent/policy/supervision.hpp"

namespace etcd_agent::control {

enum class Asker : std::uint8_t { role, manager, command, systemctl, adoption };
[[nodiscard]] std::string_view name_of(Asker asker);

struct Goal {
  policy::Goal want = policy::Goal::none;
  Asker by = Asker::role;
  std::int64_t serial = 0;  // rises with each start and stop
  std::optional<Instant> deadline;

  bool operator==(const Goal&) const = default;
};

// What etcd was started with. The configuration may have changed since.
struct Started {
  Path binary;
  Version version;
  Path base_dir;
  Path data_dir;
  std::string database;  // its UUID
  int generation = 0;
  std::uint64_t cluster_id = 0;  // 0 unless [cluster] names several members
  Strings flags;
  config::Endpoint endpoint;
  config::StartSettings settings;
  Path log_file;
  std::int64_t log_offset = 0;  // where this run's lines begin
  Duration stop_grace{};
  WallTime at{};
  bool adopted = false;

  bool operator==(const Started&) const = default;
};

// All but where the data is, which only the caller knows.
[[nodiscard]] Started describe_start(const config::Config& config, Path binary, Version version,
                                     Strings flags);

struct Launch {
  policy::Phase phase = policy::Phase::none;
  std::string note;
  host::ProcessId process;
  std::int64_t goal_serial = 0;
  Instant since{};  // of the phase
  std::optional<Started> started;
  bool served = false;
  bool awaits_cluster = false;                // then its repeated checks are part of the wait
  policy::Cause cause = policy::Cause::stop;  // once it has ended
  std::vector<Instant> recent_restarts;
  std::map<std::string, int> restarts;  // since boot, by cause

  bool operator==(const Launch&) const = default;
};

// Written before the agent ends etcd on purpose.
struct Ending {
  host::ProcessId process;
  policy::Cause cause = policy::Cause::planned;
  std::string reason;
};

struct OperationRecord {
  std::string name;
  host::ProcessId process;
  bool holds_etcd = false;
  bool pauses_etcd = false;
  bool released_etcd = false;  // it has let etcd start on its work
};

}  // namespace etcd_agent::control
