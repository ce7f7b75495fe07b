#include "plan.hpp"

namespace etcd_agent::offsite {
namespace {

// The full snapshots that the remote's own limits keep: the newest `keep`, the young, and each database's
// last.
std::set<std::string> within_limits(const std::vector<backup::Chain>& own, const config::Offsite& settings,
                                    WallTime present) {
  std::set<std::string> kept;
  std::set<std::string> databases;
  for (std::ptrdiff_t newer = 0; newer < std::ssize(own); ++newer) {
    const auto& chain = own.rbegin()[newer];
    const bool last_of_database = databases.insert(chain.identity.database).second;
    if (newer < settings.keep || present - chain.full.time < settings.min_age || last_of_database) {
      kept.insert(chain.full.name);
    }
  }
  return kept;
}

// The first revision of the timeline's changes that some chain uses.
std::int64_t first_needed(const backup::Timeline& timeline, const std::set<std::string>& kept_whole,
                          const Timelines& shortened) {
  // What a member captured ahead of its first full snapshot ends the chain of the member before.
  if (backup::is_of_cluster(timeline) && !timeline.fulls.empty() &&
      std::ranges::find(shortened, timeline.name, &backup::Timeline::name) == shortened.end()) {
    return 0;
  }
  // A snapshot that stays only because it is kept here without its changes, such as a weekly one, is kept so
  // there too.
  const auto oldest = std::ranges::find_if(timeline.fulls, [&](const backup::Full& full) {
    return !full.pruned || kept_whole.contains(full.name);
  });
  return oldest == timeline.fulls.end() ? backup::newest_revision : oldest->revision + 1;
}

}  // namespace

void Coverage::add(std::int64_t first, std::int64_t last) {
  std::erase_if(runs, [&](const auto& run) {
    if (run.first > last + 1 || run.second < first - 1) return false;
    first = std::min(first, run.first);
    last = std::max(last, run.second);
    return true;
  });
  runs.emplace(std::ranges::lower_bound(runs, std::pair(first, last)), first, last);
}

std::int64_t Coverage::reach_from(std::int64_t first) const {
  for (const auto& run : runs) {
    if (run.first <= first && first <= run.second) return run.second;
  }
  return first - 1;
}

std::map<std::string, Coverage> coverage_of(const Files& files) {
  std::map<std::string, Coverage> all;
  for (const auto& file : files) {
    const Path path(file.name);
    if (backup::is_note(path)) all[path.parent_path().filename()].notes.insert(path.filename());
  }
  for (const auto& timeline : backup::timelines_from(files)) {
    auto& coverage = all[timeline.name];
    for (const auto& segment : timeline.segments) coverage.add(segment.first_revision, segment.last_revision);
  }
  return all;
}

std::string without_prefix(const std::string& name) {
  const Path path(name);
  return path.parent_path().filename() / path.filename();
}

std::vector<backup::Chain> chains_under(const Files& files, const std::string& prefix) {
  Files own;
  std::ranges::copy_if(files, std::back_inserter(own),
                       [&](const auto& file) { return file.name.starts_with(prefix + '/'); });
  auto timelines = backup::timelines_from(own);
  // Each chain would get a copy of them all, where the last is enough to put the chains in order.
  for (auto& timeline : timelines) {
    if (!timeline.segments.empty()) timeline.segments = {timeline.segments.back()};
  }
  return backup::chains_of(timelines);
}

std::vector<backup::Chain> expired_chains(const std::vector<backup::Chain>& own, const Timelines& local,
                                          const config::Offsite& settings, WallTime present) {
  std::set<std::string> still_local;
  for (const auto& timeline : local) {
    for (const auto& full : timeline.fulls) still_local.insert(full.name);
  }
  const auto kept = within_limits(own, settings, present);
  std::vector<backup::Chain> expired;
  std::ranges::copy_if(own, std::back_inserter(expired), [&](const backup::Chain& chain) {
    return !kept.contains(chain.full.name) && !still_local.contains(without_prefix(chain.full.name));
  });
  return expired;
}

Files unused_files(const Files& remaining, const Files& deleted, const std::string& prefix,
                   const Timelines& local, const config::Offsite& settings, WallTime present) {
  const auto kept_whole = within_limits(chains_under(remaining, prefix), settings, present);
  const auto shortened = backup::timelines_from(deleted);
  Files unused;
  for (const auto& timeline : backup::timelines_from(remaining)) {
    auto needed_from = first_needed(timeline, kept_whole, shortened);
    // What is still in the local repository would only be sent again.
    const auto here = std::ranges::find(local, timeline.name, &backup::Timeline::name);
    if (here != local.end() && !here->segments.empty()) {
      needed_from = std::min(needed_from, here->segments.front().first_revision);
    }
    std::size_t going = 0;
    for (const auto& segment : timeline.segments) {
      if (segment.last_revision < needed_from && present - segment.last_time >= settings.min_age &&
          segment.name.starts_with(prefix + '/')) {
        unused.push_back({segment.name, segment.stored_bytes});
        ++going;
      }
    }
    if (timeline.fulls.empty() && here == local.end() && going == timeline.segments.size()) {
      const auto folder = fmt::format("{}/{}/", prefix, timeline.name);
      std::ranges::copy_if(remaining, std::back_inserter(unused), [&](const auto& file) {
        return file.name.starts_with(folder) && backup::is_note(file.name);
      });
    }
  }
  return unused;
}

}  // namespace etcd_agent::offsite
