// The core: what state etcd is in, why, and what to do about it. No I/O and no clock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "etcd_agent/config/config.hpp"
#include "etcd_agent/policy/probes.hpp"
#include "etcd_agent/policy/state.hpp"

namespace etcd_agent::policy {

// How far the latest launch has come.
enum class Phase : std::uint8_t {
  none,
  checking,  // launch is at its checks, or backing off
  waiting,   // for the volume, an address or `resume`
  held,      // by an operation
  starting,  // etcd runs, and has not said that it is ready
  serving,
  ended,
  refused,
};

enum class Goal : std::uint8_t { none, run, stop };

// What the shared records and /proc say.
struct Facts {
  Goal goal = Goal::none;
  std::string asked_by;
  std::optional<Instant> deadline;  // of a manager's start that has not yet been met
  Phase phase = Phase::none;
  std::string note;  // launch's own account of the phase
  int pid = 0;
  bool alive = false;
  std::string operation;  // such as "restore"
  bool operation_holds_etcd = false;
  bool operation_pauses_etcd = false;
  bool paused = false;
  bool role_wants_start = false;

  bool operator==(const Facts&) const = default;
};

struct Probed {
  int pid = 0;
  ProbeKind kind = ProbeKind::liveness;
  ProbeResult result;
};
// systemd says that the unit is down and has no job.
struct UnitDown {};
struct Tick {};
using Event = std::variant<Facts, Probed, UnitDown, Tick>;

enum class Effect : std::uint8_t {
  start_for_role,
  withdraw_start,
  kill_hung,
  hasten_exit,   // of an etcd that something else has told to end
  look_at_unit,  // may be answered by UnitDown
  accept_stop,   // systemctl stopped the unit at a moment when no hook runs
};

struct Supervision {
  Facts facts;
  Health health;
  std::optional<Instant> absent_since;  // wanted, with no process
  std::optional<Instant> ending_since;  // its process should be gone soon
  bool killed = false;
  bool withdrawn = false;
  bool role_asked = false;
};

struct Step {
  Supervision next;
  Status status;
  std::vector<Effect> effects;
  Instant wake = never;  // when a Tick is due
};

[[nodiscard]] Step step(const config::Config& config, Supervision current, const Event& event, Instant now);

}  // namespace etcd_agent::policy
