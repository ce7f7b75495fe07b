// Deciding what a restore reads, and exactly where it will arrive, before anything is written.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::backup {

// With neither, the latest state.
struct Point {
  std::optional<std::int64_t> revision;
  std::optional<Time> time;

  [[nodiscard]] bool is_latest() const { return !revision && !time; }
};

// Where long work keeps temporary files, and whom it tells how far it is. A total of 0 is unknown.
struct Workshop {
  Path scratch_dir;
  std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)> progress =
      [](std::string_view, std::uint64_t, std::uint64_t) {};
};

// The last write of a key among the changes.
struct LastWrite {
  std::int64_t revision = 0;
  std::uint32_t sub = 0;
  std::uint32_t bytes = 0;  // 0: it was a deletion
};

struct KeyHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>{}(key); }
};

struct Plan {
  Chain chain;
  std::int64_t revision = 0;  // below the full snapshot's own if that snapshot's history has to serve
  Time time;                  // of the last change that is included
  std::string obstacle;       // the damaged or missing segment that ended it short of its point
  Strings notes;              // for the operator, before they agree
  std::unordered_map<std::string, LastWrite, KeyHash, std::equal_to<>> changed;
  std::unordered_map<std::int64_t, std::int64_t> lease_ttls;  // that the changes record

  std::vector<Chain> spares;      // may lead to the same revision if the full snapshot is damaged; best first
  std::int64_t other_chains = 0;  // how far chains of other timelines reach below this one

  [[nodiscard]] bool rewrites() const { return revision != chain.full.revision; }
  // Upper bounds of the merged db, and of what the merge needs besides.
  [[nodiscard]] std::uint64_t db_bytes() const;
  [[nodiscard]] std::uint64_t scratch_bytes() const { return rewrites() ? chain.full.raw_bytes : 0; }
};

// Reads the chain's changes as far as the point, or as far as they can be read.
Result<Plan> survey(Source& source, const Chain& chain, const Point& point, const Workshop& workshop);

// Chooses the chain too, and refuses if the point cannot be reached.
Result<Plan> make_plan(Source& source, const Point& point, const Workshop& workshop);
// The end of the newest chain, even while a later timeline awaits its full snapshot.
Result<Plan> plan_newest_chain(Source& source, const Workshop& workshop);

}  // namespace etcd_agent::backup
