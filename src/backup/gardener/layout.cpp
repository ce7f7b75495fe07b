#include "layout.hpp"

#include <set>

#include "etcd_agent/backup/gardener.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::backup {
namespace gardener {
namespace {

std::optional<std::int64_t> number_below(std::string_view text, std::int64_t limit) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number < limit ? number : std::nullopt;
}

Path prefix_of(const Path& path) {
  Path folder = path.parent_path();
  if (folder.filename().native().starts_with("Backup-")) folder = folder.parent_path();
  if (folder.filename() == "v1" || folder.filename() == "v2") folder = folder.parent_path();
  return folder;
}

// Nothing identifies a cluster. One that was made anew, or restored to an earlier point, shows as a full
// snapshot at a lower revision than the one before it. Gives the time when each later history began.
std::vector<Time> history_breaks(const std::vector<Full>& fulls) {
  std::vector<Time> breaks;
  for (std::size_t index = 1; index < fulls.size(); ++index) {
    if (fulls[index].revision < fulls[index - 1].revision) breaks.push_back(fulls[index].time);
  }
  return breaks;
}

}  // namespace

std::optional<ObjectName> parse_object_name(const Path& path) {
  const std::string file = path.filename();
  std::string_view rest = file;
  const auto strip = [&](std::string_view suffix) {
    const bool present = rest.ends_with(suffix);
    if (present) rest.remove_suffix(suffix.size());
    return present;
  };
  strip(".final");
  const Codec codec = strip(".gz")     ? Codec::gzip
                      : strip(".zlib") ? Codec::zlib
                      : strip(".Z")    ? Codec::lzw
                                       : Codec::plain;
  const auto parts = split(rest, '-');
  if (parts.size() != 4 || (parts[0] != "Full" && parts[0] != "Incr")) return std::nullopt;
  const auto first = number_below(parts[1], std::int64_t{1} << 62U);
  const auto last = number_below(parts[2], std::int64_t{1} << 62U);
  const auto seconds = number_below(parts[3], std::int64_t{1} << 37U);
  if (!first || !last || !seconds || *last < *first) return std::nullopt;
  // The end of that second, so that the object holds nothing later than its time.
  const Time time(std::chrono::seconds(*seconds) + 999ms);
  return ObjectName{prefix_of(path), parts[0] == "Full", *first, *last, time, codec};
}

}  // namespace gardener

Result<std::vector<Chain>> gardener_chains(const std::vector<StoredFile>& files) {
  std::set<std::string> prefixes;
  std::vector<Full> fulls;
  std::vector<Segment> deltas;
  for (const auto& file : files) {
    const auto name = gardener::parse_object_name(file.name);
    if (!name) continue;
    prefixes.insert(name->prefix.empty() ? "." : one_line(name->prefix.native()));
    if (name->full) {
      fulls.push_back({file.name, name->last_revision, name->time, file.bytes});
    } else {
      deltas.push_back({file.name, name->first_revision, name->last_revision, name->time, file.bytes});
    }
  }
  if (prefixes.size() > 1) {
    return fail("it holds Gardener's backups under several prefixes ({}). Add one of them to the path",
                join(Strings(prefixes.begin(), prefixes.end()), ", "));
  }
  std::ranges::sort(fulls, {},
                    [](const Full& full) { return std::tie(full.time, full.revision, full.name); });
  std::ranges::sort(deltas, {}, [](const Segment& delta) {
    return std::tie(delta.first_revision, delta.last_time, delta.name);
  });

  const auto breaks = gardener::history_breaks(fulls);
  const auto history_at = [&](Time time) { return std::ranges::upper_bound(breaks, time) - breaks.begin(); };
  std::vector<std::vector<Segment>> sorted(breaks.size() + 1);
  for (const auto& delta : deltas)
    sorted.at(static_cast<std::size_t>(history_at(delta.last_time))).push_back(delta);
  const std::vector<Segments> deltas_of(sorted.begin(), sorted.end());
  std::vector<Chain> chains;
  for (const auto& full : fulls) {
    const auto history = history_at(full.time);
    Chain chain{.timeline = fmt::format("gardener-{}", history + 1),
                .abandoned = history < std::ssize(breaks),
                .full = full,
                .segments = deltas_of.at(static_cast<std::size_t>(history)).after(full.revision)};
    // Gardener drops the changes that are pending when it takes a snapshot, and later collects older deltas.
    if (!chains.empty() && chains.back().timeline == chain.timeline) chains.back().full.pruned = true;
    chains.push_back(std::move(chain));
  }
  return chains;
}

}  // namespace etcd_agent::backup
