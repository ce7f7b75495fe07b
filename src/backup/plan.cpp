#include "etcd_agent/backup/plan.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::backup {
namespace {

// What a record takes in the db besides its key and value.
constexpr std::size_t record_overhead = 96;

// By names alone, and past any gap.
std::int64_t furthest_revision(const Chain& chain) {
  std::int64_t furthest = chain.full.revision;
  for (const Segment& segment : chain.segments) {
    furthest = std::max(furthest, segment.last_revision);
  }
  return furthest;
}

// Another tool's names tell neither a snapshot's size nor, reliably, its revision.
Result<> measure_full(Source& source, Full& full, const Workshop& workshop) {
  const auto unpacked = TRY(unpack_to_scratch(source, full, workshop));
  full.revision = TRY(during(full.name + " is damaged", store::summarize(unpacked))).revision;
  full.raw_bytes = unpacked.file_bytes();
  return {};
}

void note_writes(Plan& plan, const Change& change) {
  std::uint32_t sub = 0;
  for (const Event& event : change.events) {
    const std::size_t bytes = event.deleted ? 0 : event.key.size() + event.value.size() + record_overhead;
    const LastWrite write{
        .revision = change.revision, .sub = sub++, .bytes = static_cast<std::uint32_t>(bytes)};
    if (event.lease_ttl > 0) {
      plan.lease_ttls[event.lease] = event.lease_ttl;
    }
    if (const auto known = plan.changed.find(event.key); known != plan.changed.end()) {
      known->second = write;
    } else {
      plan.changed.emplace(event.key, write);
    }
  }
}

std::string what_is_there(const std::vector<Chain>& chains) {
  const auto& oldest =
      *std::ranges::min_element(chains, {}, [](const Chain& chain) { return chain.full.time; });
  return fmt::format(
      "The backups run from revision {} ({}) to {} ({}); `etcd-agent backup list` shows them all",
      oldest.full.revision, format_time(oldest.full.time), chains.back().last_revision(),
      format_time(chains.back().last_time()));
}

Result<const Chain*> chain_for_time(const std::vector<Chain>& chains, Time time) {
  const Chain* best = nullptr;
  for (const Chain& chain : chains) {
    if (chain.full.time <= time && (best == nullptr || chain.full.time >= best->full.time)) {
      best = &chain;
    }
  }
  if (best == nullptr) {
    return fail("there is no backup from before {}. {}", format_time(time), what_is_there(chains));
  }
  return best;
}

// Whether it stopped at a change that was captured as it was made. A late one leaves a note.
bool arrived_at_its_time(const Plan& plan) {
  return plan.obstacle.empty() && plan.notes.empty() && plan.revision < furthest_revision(plan.chain);
}

// A controller's timeline goes on after a failover and back, so the one with the newest full snapshot may not
// be the one that was capturing at that time.
Result<Plan> furthest_by_time(Source& source, const std::vector<Chain>& chains, Plan plan, Time time,
                              const Workshop& workshop) {
  if (plan.chain.abandoned || plan.chain.identity.database.empty()) {
    return plan;
  }
  std::set<std::string> tried{plan.chain.timeline};
  for (const Chain& chain : chains | std::views::reverse) {
    if (arrived_at_its_time(plan)) {
      break;
    }
    if (chain.abandoned || chain.identity != plan.chain.identity || chain.full.time > time ||
        furthest_revision(chain) <= plan.revision || !tried.insert(chain.timeline).second) {
      continue;
    }
    Plan other = TRY(survey(source, chain, {.time = time}, workshop));
    if (other.revision > plan.revision) {
      plan = std::move(other);
    }
  }
  return plan;
}

const Chain* chain_for_revision(const std::vector<Chain>& chains, std::int64_t revision) {
  const Chain* next_above = nullptr;
  for (const Chain& chain : chains | std::views::reverse) {
    if (chain.full.revision <= revision && revision <= furthest_revision(chain)) {
      return &chain;
    }
    if (chain.full.revision > revision &&
        (next_above == nullptr || chain.full.revision < next_above->full.revision)) {
      next_above = &chain;
    }
  }
  return next_above != nullptr ? next_above : &chains.back();
}

void add_alternatives(Plan& plan, const std::vector<Chain>& chains) {
  for (const Chain& chain : chains | std::views::reverse) {
    if (chain.identity != plan.chain.identity || chain.full.name == plan.chain.full.name ||
        chain.full.revision > plan.revision) {
      continue;
    }
    if (chain.abandoned == plan.chain.abandoned && furthest_revision(chain) >= plan.revision) {
      plan.spares.push_back(chain);
    } else if (chain.last_revision() < plan.revision) {
      plan.other_chains = std::max(plan.other_chains, chain.last_revision());
    }
  }
}

}  // namespace

std::uint64_t Plan::db_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [key, write] : changed) {
    bytes += write.bytes;
  }
  return chain.full.raw_bytes + bytes + (bytes / 8) + MiB;
}

Result<Plan> survey(Source& source, const Chain& chain, const Point& point, const Workshop& workshop) {
  TRY(source.prefetch(chain, point.revision.value_or(newest_revision)));
  Plan plan{.chain = chain, .time = chain.full.time};
  Full& full = plan.chain.full;
  if (full.raw_bytes == 0) {
    TRY(measure_full(source, full, workshop));
  }
  if (point.revision && *point.revision <= full.revision) {
    plan.revision = *point.revision;
    return plan;
  }

  const std::int64_t last = std::min(point.revision.value_or(newest_revision), furthest_revision(plan.chain));
  const Reached reached =
      TRY(read_changes(source, plan.chain, full.revision, [&](const Change& change) -> Result<bool> {
        if (point.time && change.time > *point.time) {
          if (change.late) {
            plan.notes.push_back(
                fmt::format("Revision {} is left out, but it was only captured at {} and may have been "
                            "written before that time",
                            change.revision, format_time(change.time)));
          }
          return false;
        }
        if (point.revision && change.revision > *point.revision) {
          return false;
        }
        note_writes(plan, change);
        plan.time = change.time;
        workshop.progress("Checking the changes", change.revision - full.revision, last - full.revision);
        return true;
      }));
  plan.revision = reached.revision;
  if (reached.revision != point.revision) {
    plan.obstacle = reached.obstacle;
  }
  return plan;
}

Result<Plan> make_plan(Source& source, const Point& point, const Workshop& workshop) {
  const auto chains = TRY(source.chains());
  if (chains.empty()) {
    return fail("there are no backups in {}. Name a snapshot file, a repository or a remote with --from",
                source.describe());
  }
  const Chain* chain = &chains.back();
  if (point.revision) {
    chain = chain_for_revision(chains, *point.revision);
  } else if (point.time) {
    chain = TRY(chain_for_time(chains, *point.time));
  }

  Plan plan = TRY(survey(source, *chain, point, workshop));
  if (point.time) {
    plan = TRY(furthest_by_time(source, chains, std::move(plan), *point.time, workshop));
  }
  if (!plan.obstacle.empty()) {
    return fail("{0}. The latest point before it is revision {1} ({2}): give --revision {1}", plan.obstacle,
                plan.revision, format_time(plan.time));
  }
  if (point.revision && plan.revision != *point.revision) {
    return fail("revision {} is in no backup. {}", *point.revision, what_is_there(chains));
  }
  if (plan.revision < plan.chain.full.revision) {
    plan.notes.push_back(
        fmt::format("Revision {} is read from the history inside the later snapshot of revision {}",
                    plan.revision, plan.chain.full.revision));
  }
  if (point.time && plan.revision >= furthest_revision(plan.chain) &&
      plan.chain.timeline != chains.back().timeline) {
    plan.notes.push_back(
        fmt::format("This run of backups ends at {}; changes between then and {} are not in {}",
                    format_time(plan.time), format_time(*point.time), source.describe()));
  }
  add_alternatives(plan, chains);
  return plan;
}

}  // namespace etcd_agent::backup
