// The names of timelines and of their files. A listing alone says what a repository holds.
#pragma once

#include <optional>

#include "etcd_agent/backup/repository.hpp"

namespace etcd_agent::backup {

inline constexpr std::string_view abandoned_marker = "abandoned";
inline constexpr std::string_view begins_marker = "begins_";  // and the revision
inline constexpr std::string_view pruned_suffix = ".pruned";  // after a full's name

// Has a random part, so two hosts never make the same.
std::string new_timeline_name(const Identity& identity, std::int64_t sequence, bool clustered = false);
std::string full_file_name(const Full& full);
std::string segment_file_name(const Segment& segment);

std::optional<Timeline> parse_timeline_name(std::string_view name);
std::optional<Full> parse_full(const StoredFile& file);
// An open segment's name does not say where it ends: it is given as empty.
std::optional<Segment> parse_segment(const StoredFile& file);

// Like timelines_from, with the open segments.
std::vector<Timeline> group_by_timeline(const std::vector<StoredFile>& files);
// The timelines that this host writes to and prunes: those directly in the directory, by sequence.
Result<std::vector<Timeline>> own_timelines(const Path& directory);

}  // namespace etcd_agent::backup
