// What happened on this host, for `etcd-agent events`. Bounded, and kept across restarts.
#pragma once

#include <string>
#include <vector>

#include "etcd_agent/base/time.hpp"
#include "etcd_agent/config/site.hpp"

namespace etcd_agent::control {

struct Event {
  WallTime time{};
  std::string kind;  // one word: state, restart, restore, ...
  std::string text;
};

// A failure to record is logged; it must not fail the work.
void record_event(const config::Site& site, std::string_view kind, std::string_view text);
// Oldest first.
Result<std::vector<Event>> read_events(const config::Site& site);

}  // namespace etcd_agent::control
