// What a restore reads backups through: a local repository, a fetched remote, or another tool's layout.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/backup/segments.hpp"
#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/key_value.hpp"
#include "etcd_agent/base/time.hpp"

namespace etcd_agent::backup {

using Time = WallTime;

inline constexpr std::int64_t newest_revision = std::numeric_limits<std::int64_t>::max();

// Whose data it is. A foreign source leaves `database` empty.
struct Identity {
  std::string database;  // UUID
  std::int64_t generation = 0;

  bool operator==(const Identity&) const = default;
};

struct Full {
  std::string name;           // path within the source
  std::int64_t revision = 0;  // exact in our repository; in a foreign one the content may be newer
  Time time;                  // when the snapshot began
  std::uint64_t stored_bytes = 0;
  std::uint64_t raw_bytes = 0;  // 0: unknown
  bool pruned = false;  // retention deleted changes between it and the next, so a hole there is no damage
};

// A full snapshot and every later change of the same unbroken history. The segments run on past the next
// full, so an older chain can stand in when a newer one's full is damaged.
struct Chain {
  Identity identity;
  std::string timeline;    // chains of one timeline share their segments
  bool abandoned = false;  // etcd was later found on a history that does not continue this one
  Full full;
  Segments segments;  // by first revision; they may overlap each other and the full

  // How far it reaches, going by names alone: up to the first missing segment.
  [[nodiscard]] std::int64_t last_revision() const;
  [[nodiscard]] Time last_time() const;
  // The same, but past any missing segment.
  [[nodiscard]] std::int64_t furthest_revision() const;
};

// A timeline without a full snapshot. It cannot be restored, but shows how far the data had got.
struct Headless {
  std::string name;
  Identity identity;
  bool abandoned = false;
  std::int64_t last_revision = 0;
  Time last_time;  // of its last change, if it has one
};

struct Event {
  bool deleted = false;
  KeyValue item;
  std::int64_t lease_ttl = 0;  // seconds as granted; 0: the lease ended before it could be read, or unknown
  std::string_view encoded;    // the mvccpb.KeyValue as etcd stores it; a foreign source may leave it empty
};

// One whole revision. An event's index is its sub revision. The views last as long as the visit.
struct Change {
  std::int64_t revision = 0;
  Time time;          // when capture received it
  bool late = false;  // it was made while capture was away, at some moment before `time`
  std::span<const Event> events;
};

using ByteSink = std::function<Result<void>(std::string_view)>;
// Returns false to stop reading.
using ChangeVisitor = std::function<Result<bool>(const Change&)>;

class Source {
 public:
  virtual ~Source() = default;

  // For messages: a path or a remote's name, without secrets.
  [[nodiscard]] virtual std::string describe() const = 0;
  // Oldest first: the last one is what "the latest" means.
  virtual Result<std::vector<Chain>> chains() = 0;
  virtual Result<std::vector<Headless>> headless() { return {}; }
  // Gives what `etcdctl snapshot save` writes: the db, then its 32-byte SHA-256. Success means that the
  // bytes passed their checksums; after a failure, discard what the sink got.
  virtual Result<void> read_full(const Full& full, const ByteSink& sink) = 0;
  // Visits revisions in order, each only after it passed its checksum. It may skip those up to `after`.
  virtual Result<void> read_segment(const Segment& segment, std::int64_t after,
                                    const ChangeVisitor& visit) = 0;
  // Says what will be read, so that a remote can fetch it in one go.
  virtual Result<void> prefetch(const Chain& /*chain*/, std::int64_t /*up_to*/) { return {}; }
};

struct Reached {
  std::int64_t revision = 0;  // the last one that the visitor accepted, or `after`
  std::string obstacle;       // names the damaged or missing segment that ended the reading; empty: none
};

// Visits each revision above `after` once, in order and with no gap, until the chain ends or the visitor
// returns false (that revision does not count as reached). Duplicates and overlaps are skipped, and stand
// in for a damaged segment. Fails only with the visitor's own error.
Result<Reached> read_changes(Source& source, const Chain& chain, std::int64_t after,
                             const ChangeVisitor& visit);

}  // namespace etcd_agent::backup
