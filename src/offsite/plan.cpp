#include "plan.hpp"

namespace etcd_agent::offsite {

bool is_note(const Path& file) {
  const std::string name = file.filename();
  return name == "abandoned" || name.starts_with("begins_") || name.ends_with(".pruned");
}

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
    if (is_note(path)) all[path.parent_path().filename()].notes.insert(path.filename());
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

std::vector<backup::Chain> expired_chains(const std::vector<backup::Chain>& own, const Timelines& local,
                                          const config::Offsite& settings, WallTime present) {
  std::set<std::string> still_local;
  for (const auto& timeline : local) {
    for (const auto& full : timeline.fulls) still_local.insert(full.name);
  }
  std::map<std::string, const backup::Chain*> newest;
  for (const auto& chain : own) newest[chain.identity.database] = &chain;

  std::vector<backup::Chain> expired;
  for (std::ptrdiff_t index = 0; index < std::ssize(own) - settings.keep; ++index) {
    const auto& chain = own[index];
    if (present - chain.full.time >= settings.min_age && newest[chain.identity.database] != &chain &&
        !still_local.contains(without_prefix(chain.full.name))) {
      expired.push_back(chain);
    }
  }
  return expired;
}

Files unused_files(const Files& remaining, const std::string& prefix, const Timelines& local,
                   WallTime older_than) {
  Files unused;
  for (const auto& timeline : backup::timelines_from(remaining)) {
    // A snapshot that is kept here without its changes, such as a weekly one, is kept so there too.
    const auto oldest = std::ranges::find(timeline.fulls, false, &backup::Full::pruned);
    auto needed_from = oldest == timeline.fulls.end() ? backup::newest_revision : oldest->revision + 1;
    // What is still in the local repository would only be sent again.
    const auto here = std::ranges::find(local, timeline.name, &backup::Timeline::name);
    if (here != local.end() && !here->segments.empty()) {
      needed_from = std::min(needed_from, here->segments.front().first_revision);
    }
    std::size_t going = 0;
    for (const auto& segment : timeline.segments) {
      if (segment.last_revision < needed_from && segment.last_time <= older_than &&
          segment.name.starts_with(prefix + '/')) {
        unused.push_back({segment.name, segment.stored_bytes});
        ++going;
      }
    }
    if (timeline.fulls.empty() && here == local.end() && going == timeline.segments.size()) {
      const auto folder = fmt::format("{}/{}/", prefix, timeline.name);
      std::ranges::copy_if(remaining, std::back_inserter(unused), [&](const auto& file) {
        return file.name.starts_with(folder) && is_note(file.name);
      });
    }
  }
  return unused;
}

}  // namespace etcd_agent::offsite
