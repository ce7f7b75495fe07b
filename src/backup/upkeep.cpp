#include "upkeep.hpp"

#include <unistd.h>

#include <algorithm>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/policy/backups.hpp"
#include "full.hpp"
#include "names.hpp"
#include "space.hpp"

namespace etcd_agent::backup {
namespace {

// A segment that straddles an end counts in proportion.
std::uint64_t bytes_between(std::span<const Segment> segments, std::int64_t after, std::int64_t up_to) {
  double bytes = 0;
  for (const auto& segment : segments) {
    const auto inside = std::min(segment.last_revision, up_to) - std::max(segment.first_revision - 1, after);
    if (inside <= 0) continue;
    bytes += static_cast<double>(segment.stored_bytes) * static_cast<double>(inside) /
             static_cast<double>(segment.last_revision - segment.first_revision + 1);
  }
  return static_cast<std::uint64_t>(bytes);
}

std::int64_t next_full_revision(const Timeline& timeline, std::size_t index) {
  return index + 1 < timeline.fulls.size() ? timeline.fulls[index + 1].revision : newest_revision;
}

Result<std::vector<policy::StoredChain>> describe_chains(const Path& directory,
                                                         const std::vector<Timeline>& timelines) {
  const Repository repository(directory);
  const auto pins = TRY(repository.pins());
  const auto proof = repository.proof();
  std::vector<policy::StoredChain> chains;
  for (const auto& timeline : timelines) {
    for (std::size_t index = 0; index < timeline.fulls.size(); ++index) {
      const auto& full = timeline.fulls[index];
      const auto up_to = next_full_revision(timeline, index);
      Time end = full.time;
      if (up_to != newest_revision) {
        end = timeline.fulls[index + 1].time;
      } else if (!timeline.segments.empty()) {
        end = std::max(end, timeline.segments.back().last_time);
      }
      chains.push_back({.time = full.time,
                        .end = end,
                        .full_bytes = full.stored_bytes,
                        .change_bytes = bytes_between(timeline.segments, full.revision, up_to),
                        .continues_previous = index > 0,
                        .pinned = std::ranges::find(pins, full.name, &Pin::full) != pins.end(),
                        .proved = proof && proof->full == full.name});
    }
  }
  return chains;
}

// The size limit, or less if the disk would otherwise have no room for the next full snapshot.
Result<std::uint64_t> room_for_backups(const config::Backup& settings,
                                       const std::vector<policy::StoredChain>& chains) {
  const auto disk = TRY(disk_space(settings.dir));
  std::uint64_t available = disk.free;
  for (const auto& chain : chains) available += chain.full_bytes + chain.change_bytes;
  const auto set_aside = reserved_bytes(disk, settings.min_free) + chains.back().full_bytes / 4 * 5;
  return std::min(settings.max_size, available - std::min(available, set_aside));
}

bool is_needed(const Segment& segment, const Timeline& timeline, std::span<const policy::Kept> kept) {
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const bool joins_previous_member = index == 0 && is_of_cluster(timeline);
    if (kept[index].changes &&
        (joins_previous_member || segment.last_revision > timeline.fulls[index].revision) &&
        segment.first_revision <= next_full_revision(timeline, index)) {
      return true;
    }
  }
  return false;
}

const Full* kept_full_before(const Segment& segment, const Timeline& timeline,
                             std::span<const policy::Kept> kept) {
  const Full* found = nullptr;
  for (std::size_t index = 0; index < kept.size(); ++index) {
    if (kept[index].full && timeline.fulls[index].revision < segment.last_revision)
      found = &timeline.fulls[index];
  }
  return found;
}

// An old timeline with no backups left, and what killed writers left behind.
Result<> tidy(const Path& directory, const std::vector<Timeline>& timelines) {
  for (const auto& path : TRY(list_directory(directory))) {
    const auto timeline = parse_timeline_name(path.filename().native());
    if (!timeline || timelines.empty() || timeline->sequence > timelines.back().sequence) continue;
    const auto files = TRY(list_directory(path));
    const bool spent =
        timeline->sequence < timelines.back().sequence &&
        std::ranges::none_of(files, [](const Path& file) { return file.extension() == ".zst"; });
    for (const auto& file : files) {
      const bool leftover =
          (file.extension() == ".part" && file.filename().native().starts_with(".full")) ||
          (file.extension() == pruned_suffix && !is_present(Path(file).replace_extension()));
      const bool note = is_note(file) || file.extension() == ".damaged";
      if (leftover || (spent && note)) TRY(remove_file(file));
    }
    if (spent) ::rmdir(path.c_str());  // it stays if someone put other files there
  }
  return {};
}

}  // namespace

std::optional<Chain> newest_chain(const std::vector<Timeline>& timelines, const std::string& timeline) {
  const auto found = std::ranges::find(timelines, timeline, &Timeline::name);
  if (found == timelines.end() || found->fulls.empty()) return std::nullopt;
  auto newest = *found;
  newest.fulls = {found->fulls.back()};
  return chains_of({newest}).back();
}

std::optional<std::string> why_full(const config::Backup& settings, const std::vector<Timeline>& timelines,
                                    const Head& head, std::uint64_t auth, TakeFull when) {
  if (when == TakeFull::always) return "it was asked for";
  const auto chain = newest_chain(timelines, head.timeline);
  if (!chain) return "the chain needs its first";
  if (chain->last_revision() < head.revision) {
    return fmt::format("the changes after revision {} are missing", chain->last_revision());
  }
  const auto label = read_full_label(settings.dir, chain->full);
  if (!label) return label.error().message;
  if (auth != 0 && label->auth_digest != auth) return "users or roles have changed";
  if (when == TakeFull::if_needed) return std::nullopt;
  return policy::full_due(
      {.full_time = chain->full.time,
       .revisions = chain->last_revision() - chain->full.revision,
       .change_bytes = bytes_between(chain->segments, chain->full.revision, newest_revision)},
      settings, wall_now());
}

Result<Pruning> plan_pruning(const config::Backup& settings, const std::vector<Timeline>& timelines) {
  Pruning pruning;
  const auto chains = TRY(describe_chains(settings.dir, timelines));
  if (chains.empty()) return pruning;
  const auto verdicts =
      policy::plan_retention(chains, settings, TRY(room_for_backups(settings, chains)), wall_now());
  const auto last = std::ranges::find_if(timelines.rbegin(), timelines.rend(),
                                         [](const Timeline& timeline) { return !timeline.fulls.empty(); });
  pruning.last = newest_chain(timelines, last->name);
  const auto sort_out = [&](const auto& file, bool keep) {
    if (keep) {
      pruning.kept_bytes += file.stored_bytes;
    } else {
      pruning.files.push_back(file.name);
    }
  };
  std::span<const policy::Kept> remaining(verdicts);
  for (const auto& timeline : timelines) {
    const auto kept = remaining.first(timeline.fulls.size());
    remaining = remaining.subspan(kept.size());
    for (std::size_t index = 0; index < kept.size(); ++index)
      sort_out(timeline.fulls[index], kept[index].full);
    // Capture resumes from the newest segment, and a timeline's first full snapshot may be on its way.
    const bool live = &timeline == &timelines.back();
    for (const auto& segment : timeline.segments) {
      const bool keep = (live && (kept.empty() || &segment == &timeline.segments.back())) ||
                        is_needed(segment, timeline, kept);
      sort_out(segment, keep);
      const Full* cut = keep ? nullptr : kept_full_before(segment, timeline, kept);
      if (cut != nullptr && !cut->pruned && !contains(pruning.cut, cut->name))
        pruning.cut.push_back(cut->name);
    }
  }
  return pruning;
}

Result<> prune(const Path& directory, const Pruning& pruning) {
  for (const auto& name : pruning.cut)
    TRY(open_file(directory / (name + std::string(pruned_suffix)), O_WRONLY | O_CREAT));
  for (const auto& name : pruning.files) TRY(remove_file(directory / name));
  return tidy(directory, TRY(own_timelines(directory)));
}

}  // namespace etcd_agent::backup
