#include "continuity.hpp"

#include <algorithm>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/log.hpp"
#include "names.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::size_t events_compared = 8;
constexpr std::int64_t handover_revisions = 15'000;

SegmentWriter writer_for(const Subject& subject, const std::string& timeline) {
  return {subject.settings.dir / timeline, subject.settings.max_size};
}

Result<> mark_abandoned(const Subject& subject, const Timeline& timeline) {
  return write_atomically(subject.settings.dir / timeline.name / abandoned_marker, "1\n");
}

// What a read of a key at some revision must give.
struct Witness {
  std::string key;
  std::optional<std::uint64_t> hash;  // none for a deleted key
};

Result<std::vector<Witness>> last_events(const Path& directory, const Segment& segment) {
  std::vector<Witness> witnesses;
  TRY(Repository(directory).read_segment(segment, segment.last_revision - 1, [&](const Change& change) {
    // From the end, since a later event of a transaction overrides an earlier one.
    for (auto event = change.events.rbegin(); event != change.events.rend(); ++event) {
      if (witnesses.size() == events_compared) break;
      if (std::ranges::find(witnesses, event->item.key, &Witness::key) != witnesses.end()) continue;
      witnesses.push_back({std::string(event->item.key),
                           event->deleted ? std::nullopt : std::optional(hash_of(event->item))});
    }
    return Result<bool>(false);
  }));
  return witnesses;
}

// Why `timeline` cannot go on from `revision`, if it cannot.
Result<std::optional<std::string>> find_break(const Subject& subject, client::Etcd& etcd,
                                              const Timeline& timeline, std::int64_t revision) {
  const auto current = TRY(etcd.ping(call_timeout));
  if (current < timeline.end()) {
    return fmt::format("etcd is at revision {}, behind the backup's {}", current, timeline.end());
  }
  // With no captured event, reading any key still shows whether the revision is compacted.
  std::vector<Witness> witnesses{{.key = "health"}};
  if (!timeline.segments.empty()) {
    auto events = last_events(subject.settings.dir, timeline.segments.back());
    if (!events) return events.error().message;
    witnesses = std::move(*events);
  }
  for (const auto& witness : witnesses) {
    const auto found =
        etcd.range({.key = witness.key, .revision = revision, .serializable = true}, call_timeout);
    if (!found && found.error().kind == client::Failure::compacted) {
      return fmt::format("etcd compacted its history past revision {} while capture was away", revision);
    }
    const auto values = TRY(found).values;
    const auto hash = values.empty() ? std::nullopt : std::optional(hash_of(values.front()));
    if (hash != witness.hash && !timeline.segments.empty()) {
      TRY(mark_abandoned(subject, timeline));
      return fmt::format("etcd's revision {} is not the one that was backed up", revision);
    }
  }
  // For each thousand revisions that it sends, etcd reads all that remain, and holds up writes meanwhile.
  if (current - revision > subject.settings.catch_up_limit) {
    return fmt::format("{} revisions were made while capture was away, more than backup.catch_up_limit",
                       current - revision);
  }
  return std::nullopt;
}

// The oldest of the last few thousand revisions that etcd still has whole. A compaction takes deletions from
// its own revision too, so the one before must be readable.
Result<std::int64_t> oldest_recent_revision(client::Etcd& etcd, std::int64_t current) {
  std::int64_t high = current;
  for (auto low = std::max<std::int64_t>(2, current - handover_revisions); low < high;) {
    const auto middle = low + (high - low) / 2;
    const auto read =
        etcd.range({.key = "health", .revision = middle - 1, .serializable = true}, call_timeout);
    if (read) {
      high = middle;
    } else if (read.error().kind == client::Failure::compacted) {
      low = middle + 1;
    } else {
      return std::unexpected(read.error());
    }
  }
  return high;
}

}  // namespace

Result<Position> begin_timeline(const Subject& subject, client::Etcd& etcd, std::string gap,
                                bool reach_back) {
  const auto current = TRY(etcd.ping(call_timeout));
  const auto timelines = TRY(own_timelines(subject.settings.dir));
  for (const auto& old : timelines) {
    for (const auto& segment : old.segments) {
      if (!segment.open) continue;
      auto writer = writer_for(subject, old.name);
      if (log::if_failed(writer.reopen(segment))) log::if_failed(writer.close());
    }
    if (!old.abandoned && old.identity.database == subject.identity.database &&
        std::pair(old.identity.generation, old.end()) > std::pair(subject.identity.generation, current)) {
      TRY(mark_abandoned(subject, old));
    }
  }
  const auto name = new_timeline_name(subject.identity, timelines.empty() ? 1 : timelines.back().sequence + 1,
                                      subject.clustered);
  auto begins = current;
  if (subject.clustered && reach_back) begins = TRY(oldest_recent_revision(etcd, current));
  if (!parse_timeline_name(name))
    return fail("the database's identity is not usable in a file name: {}", name);
  TRY(make_directories(subject.settings.dir / name, 0700));
  TRY(write_atomically(subject.settings.dir / name / fmt::format("{}{:012}", begins_marker, begins), "1\n"));
  return Position{{name, begins}, writer_for(subject, name), true, std::move(gap)};
}

Result<Position> find_position(const Subject& subject, client::Etcd& etcd) {
  auto timelines = TRY(own_timelines(subject.settings.dir));
  if (timelines.empty() || timelines.back().identity != subject.identity || timelines.back().abandoned) {
    return begin_timeline(subject, etcd, "");
  }
  auto writer = writer_for(subject, timelines.back().name);
  if (const auto& segments = timelines.back().segments; !segments.empty() && segments.back().open) {
    TRY(writer.reopen(segments.back()));
    timelines = TRY(own_timelines(subject.settings.dir));
    if (timelines.empty()) return begin_timeline(subject, etcd, "");
  }
  const auto& timeline = timelines.back();
  const auto revision = timeline.segments.empty() ? timeline.begins : timeline.segments.back().last_revision;
  if (revision == 0) return begin_timeline(subject, etcd, "");
  if (auto gap = TRY(find_break(subject, etcd, timeline, revision)))
    return begin_timeline(subject, etcd, *gap);
  return Position{{timeline.name, revision}, std::move(writer), timeline.segments.empty()};
}

}  // namespace etcd_agent::backup
