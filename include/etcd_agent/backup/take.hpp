// Backing up on demand. Works whether or not the daemon is capturing; blocks, so not for the daemon's loop.
#pragma once

#include <string>
#include <vector>

#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/config/backup.hpp"
#include "etcd_agent/config/endpoint.hpp"

namespace etcd_agent::backup {

// A running etcd, and the repository that it is backed up to.
struct Subject {
  config::Backup settings;
  config::Endpoint endpoint;
  Identity identity;
  bool clustered = false;  // other members take backups of the same history

  bool operator==(const Subject&) const = default;
};

enum class TakeFull : std::uint8_t {
  if_needed,  // only if no chain would reach the present without one, or users and roles have changed
  if_due,     // also if the schedule asks for one
  always,
};

struct Taken {
  Chain chain;                // the newest one
  std::int64_t revision = 0;  // every revision up to this one is durable in it
  std::string full_reason;    // why a full snapshot was taken; empty: none was
  std::vector<std::string> warnings;
};

// Returns once every revision that etcd had at the call is durable in the repository.
// With a `pin` label, the resulting chain is pinned before retention can see it.
Result<Taken> back_up(const Subject& subject, TakeFull full, const std::string& pin = {});

}  // namespace etcd_agent::backup
