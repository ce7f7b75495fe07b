#include <algorithm>
#include <map>

#include "etcd_agent/backup/repository.hpp"
#include "names.hpp"

namespace etcd_agent::backup {
namespace {

std::pair<std::int64_t, Time> chain_end(const Chain& chain) {
  std::pair end(chain.full.revision, chain.full.time);
  for (const auto& segment : chain.segments) {
    if (segment.first_revision > end.first + 1) break;
    if (segment.last_revision > end.first) end = {segment.last_revision, segment.last_time};
  }
  return end;
}

std::string missing_revisions(std::int64_t reached, const Segment& next) {
  return fmt::format("the segment with revisions {} to {} is missing (the next one is {})", reached + 1,
                     next.first_revision - 1, next.name);
}

// Lengthens a chain that ends before another member's first full, with what that member captured ahead of it.
void join_successor(Chain& chain, const Timeline& other) {
  if (!is_of_cluster(other) || other.abandoned || other.identity != chain.identity ||
      other.name == chain.timeline) {
    return;
  }
  const auto until = other.fulls.empty() ? newest_revision : other.fulls.front().revision;
  auto reach = chain.last_revision();
  std::vector<Segment> joined;
  for (const auto& segment : other.segments) {
    if (reach + 1 >= until || segment.first_revision > reach + 1) break;
    if (segment.last_revision <= reach) continue;
    joined.push_back(segment);
    reach = segment.last_revision;
  }
  if (!joined.empty()) chain.segments = chain.segments.followed_by(joined);
}

}  // namespace

std::int64_t Chain::last_revision() const { return chain_end(*this).first; }

Time Chain::last_time() const { return std::max(full.time, chain_end(*this).second); }

std::int64_t Chain::furthest_revision() const {
  std::int64_t furthest = full.revision;
  for (const auto& segment : segments) furthest = std::max(furthest, segment.last_revision);
  return furthest;
}

std::int64_t Timeline::end() const {
  std::int64_t end = fulls.empty() ? begins : fulls.back().revision;
  for (const auto& segment : segments) end = std::max(end, segment.last_revision);
  return end;
}

std::vector<Headless> headless_of(const std::vector<Timeline>& timelines) {
  std::vector<Headless> found;
  for (const auto& timeline : timelines) {
    if (!timeline.fulls.empty()) continue;
    Time last_time;
    for (const auto& segment : timeline.segments) last_time = std::max(last_time, segment.last_time);
    found.push_back({timeline.name, timeline.identity, timeline.abandoned, timeline.end(), last_time});
  }
  return found;
}

// Two hosts' clocks may disagree, so time only orders what revisions cannot: different databases.
std::vector<Chain> chains_of(const std::vector<Timeline>& timelines) {
  std::vector<Chain> chains;
  std::map<std::string, Time> database_time;
  std::map<std::string, std::int64_t> timeline_end;
  for (const auto& timeline : timelines) {
    const auto end = timeline_end[timeline.name] = timeline.end();
    const Segments segments(timeline.segments);
    for (const auto& full : timeline.fulls) {
      Chain& chain = chains.emplace_back();
      chain.identity = timeline.identity;
      chain.timeline = timeline.name;
      chain.abandoned = timeline.abandoned;
      chain.full = full;
      chain.segments = segments.after(full.revision);
      auto& time = database_time[timeline.identity.database];
      time = std::max(time, chain.last_time());
      // Segments beyond a hole would come between the chain's own and the joined ones.
      if (is_of_cluster(timeline) && !timeline.abandoned && chain.last_revision() >= end) {
        for (const auto& other : timelines) join_successor(chain, other);
      }
    }
  }
  std::ranges::stable_sort(chains, {}, [&](const Chain& chain) {
    return std::tuple(database_time[chain.identity.database], !chain.abandoned, chain.identity.generation,
                      timeline_end[chain.timeline], chain.full.revision, chain.full.time);
  });
  return chains;
}

Result<Reached> read_changes(Source& source, const Chain& chain, std::int64_t after,
                             const ChangeVisitor& visit) {
  Reached reached{.revision = after};
  std::int64_t damaged_up_to = 0;  // the obstacle is overcome once other segments reach this revision
  for (const auto& segment : chain.segments) {
    if (segment.last_revision <= reached.revision && !segment.open) continue;
    if (segment.first_revision > reached.revision + 1) {
      if (reached.obstacle.empty()) reached.obstacle = missing_revisions(reached.revision, segment);
      break;
    }
    Result<bool> wanted = true;
    const auto read =
        source.read_segment(segment, reached.revision, [&](const Change& change) -> Result<bool> {
          if (change.revision <= reached.revision) return true;
          if (change.revision > reached.revision + 1)
            return fail("{} lacks revision {}", segment.name, reached.revision + 1);
          wanted = visit(change);
          if (!wanted || !*wanted) return false;
          reached.revision = change.revision;
          return true;
        });
    if (!wanted) return std::unexpected(wanted.error());
    if (!*wanted) return Reached{.revision = reached.revision};
    if (!read || reached.revision < segment.last_revision) {
      reached.obstacle = read ? fmt::format("{} ends before revision {}", segment.name, segment.last_revision)
                              : read.error().message;
      damaged_up_to = std::max({damaged_up_to, segment.last_revision, reached.revision + 1});
    } else if (reached.revision >= damaged_up_to) {
      reached.obstacle.clear();
    }
  }
  return reached;
}

}  // namespace etcd_agent::backup
