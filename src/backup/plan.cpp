#include "etcd_agent/backup/plan.hpp"

#include <algorithm>

#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::backup {
namespace {

// What a record takes in the db besides its key and value.
constexpr std::size_t record_overhead = 96;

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
    const std::size_t bytes =
        event.deleted ? 0 : event.item.key.size() + event.item.value.size() + record_overhead;
    const LastWrite write{
        .revision = change.revision, .sub = sub++, .bytes = static_cast<std::uint32_t>(bytes)};
    if (event.lease_ttl > 0) {
      plan.lease_ttls[event.item.lease] = event.lease_ttl;
    }
    if (const auto known = plan.changed.find(event.item.key); known != plan.changed.end()) {
      known->second = write;
    } else {
      plan.changed.emplace(event.item.key, write);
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

  const std::int64_t last =
      std::min(point.revision.value_or(newest_revision), plan.chain.furthest_revision());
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

}  // namespace etcd_agent::backup
