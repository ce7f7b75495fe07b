#include "names.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <random>
#include <set>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::string_view full_suffix = ".db.zst";
constexpr std::string_view segment_suffix = ".zst";
constexpr std::int64_t largest_number = std::int64_t{1} << 62U;  // so that sums cannot overflow

std::string name_time(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z", fmt::gmtime(std::time_t{seconds.time_since_epoch().count()}),
                     (time - seconds).count());
}

std::optional<std::int64_t> name_number(std::string_view text) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number < largest_number ? number : std::nullopt;
}

std::optional<Time> parse_name_time(std::string_view text) {
  if (text.size() != std::string_view("20270102T150405.000Z").size()) return std::nullopt;
  const auto part = [&](std::size_t at, std::size_t size) {
    return static_cast<int>(name_number(text.substr(at, size)).value_or(0));
  };
  std::tm parts{.tm_sec = part(13, 2),
                .tm_min = part(11, 2),
                .tm_hour = part(9, 2),
                .tm_mday = part(6, 2),
                .tm_mon = part(4, 2) - 1,
                .tm_year = part(0, 4) - 1900};
  const Time time(std::chrono::seconds(::timegm(&parts)) + Duration(part(16, 3)));
  return name_time(time) == text ? std::optional(time) : std::nullopt;
}

std::vector<std::string_view> name_parts(std::string_view path, std::string_view suffix) {
  if (!path.ends_with(suffix)) return {};
  path.remove_suffix(suffix.size());
  return split(path.substr(path.rfind('/') + 1), '_');
}

void put_in_order(Timeline& timeline) {
  const auto taken = [](const Full& full) { return std::pair(full.revision, full.time); };
  std::ranges::stable_sort(timeline.fulls, {}, taken);
  std::ranges::stable_sort(timeline.segments, {}, [](const Segment& segment) {
    return std::tuple(segment.first_revision, segment.open, segment.last_revision);
  });
}

}  // namespace

std::string new_timeline_name(const Identity& identity, std::int64_t sequence, bool clustered) {
  return fmt::format("{}_g{}_t{:04}_{}{:08x}", identity.database, identity.generation, sequence,
                     clustered ? "raft-" : "", std::random_device{}());
}

bool is_of_cluster(const Timeline& timeline) { return timeline.name.contains("_raft-"); }

bool is_note(const Path& file) {
  const std::string name = file.filename();
  return name == abandoned_marker || name.starts_with(begins_marker) || name.ends_with(pruned_suffix);
}

std::string full_file_name(const Full& full) {
  return fmt::format("full_{:012}_{}_{}{}", full.revision, name_time(full.time), full.raw_bytes, full_suffix);
}

std::string segment_file_name(const Segment& segment) {
  if (segment.open) return fmt::format("changes_{:012}_open{}", segment.first_revision, segment_suffix);
  return fmt::format("changes_{:012}_{:012}_{}{}", segment.first_revision, segment.last_revision,
                     name_time(segment.last_time), segment_suffix);
}

std::optional<Timeline> parse_timeline_name(std::string_view name) {
  const auto parts = split(name, '_');
  if (parts.size() != 4 || parts[0].empty() || name.contains('/') || !parts[1].starts_with('g') ||
      !parts[2].starts_with('t')) {
    return std::nullopt;
  }
  const auto generation = name_number(parts[1].substr(1));
  const auto sequence = name_number(parts[2].substr(1));
  if (!generation || !sequence) return std::nullopt;
  return Timeline{
      .name = std::string(name), .identity = {std::string(parts[0]), *generation}, .sequence = *sequence};
}

std::optional<Full> parse_full(const StoredFile& file) {
  const auto parts = name_parts(file.name, full_suffix);
  if (parts.size() != 4 || parts[0] != "full") return std::nullopt;
  const auto revision = name_number(parts[1]);
  const auto time = parse_name_time(parts[2]);
  const auto raw_bytes = name_number(parts[3]);
  if (!revision || !time || !raw_bytes) return std::nullopt;
  return Full{file.name, *revision, *time, file.bytes, static_cast<std::uint64_t>(*raw_bytes)};
}

std::optional<Segment> parse_segment(const StoredFile& file) {
  const auto parts = name_parts(file.name, segment_suffix);
  if (parts.size() < 3 || parts.size() > 4 || parts[0] != "changes") return std::nullopt;
  const auto first = name_number(parts[1]);
  if (!first) return std::nullopt;
  if (parts.size() == 3) {
    if (parts[2] != "open") return std::nullopt;
    return Segment{file.name, *first, *first - 1, {}, file.bytes, true};
  }
  const auto last = name_number(parts[2]);
  const auto time = parse_name_time(parts[3]);
  if (!last || !time || *last < *first) return std::nullopt;
  return Segment{file.name, *first, *last, *time, file.bytes, false};
}

std::vector<Timeline> group_by_timeline(const std::vector<StoredFile>& files) {
  std::map<std::string, Timeline> found;
  std::set<std::string> pruned;
  for (const auto& file : files) {
    const Path path(file.name);
    const auto parsed = parse_timeline_name(path.parent_path().filename().native());
    if (!parsed) continue;
    auto& timeline = found.try_emplace(parsed->name, *parsed).first->second;
    if (auto full = parse_full(file)) {
      timeline.fulls.push_back(std::move(*full));
    } else if (auto segment = parse_segment(file)) {
      timeline.segments.push_back(std::move(*segment));
    } else if (file.name.ends_with(pruned_suffix)) {
      pruned.insert(file.name.substr(0, file.name.size() - pruned_suffix.size()));
    } else if (path.filename() == abandoned_marker) {
      timeline.abandoned = true;
    } else if (const std::string name = path.filename(); name.starts_with(begins_marker)) {
      timeline.begins = name_number(name.substr(begins_marker.size())).value_or(0);
    }
  }
  std::vector<Timeline> timelines;
  for (auto& [name, timeline] : found) {
    for (auto& full : timeline.fulls) full.pruned = pruned.contains(full.name);
    put_in_order(timeline);
    timelines.push_back(std::move(timeline));
  }
  std::ranges::stable_sort(timelines, {}, &Timeline::sequence);
  return timelines;
}

std::vector<Timeline> timelines_from(const std::vector<StoredFile>& files) {
  auto timelines = group_by_timeline(files);
  for (auto& timeline : timelines) {
    std::erase_if(timeline.segments, [](const Segment& segment) { return segment.open; });
  }
  return timelines;
}

}  // namespace etcd_agent::backup
