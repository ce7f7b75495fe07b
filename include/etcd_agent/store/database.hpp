// What etcd keeps in its bbolt file.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "etcd_agent/base/key_value.hpp"
#include "etcd_agent/base/version.hpp"
#include "etcd_agent/store/bolt_reader.hpp"

namespace etcd_agent::store {

namespace bucket {
inline constexpr std::string_view alarm = "alarm";
inline constexpr std::string_view cluster = "cluster";
inline constexpr std::string_view key = "key";
inline constexpr std::string_view lease = "lease";
inline constexpr std::string_view members = "members";
inline constexpr std::string_view members_removed = "members_removed";
inline constexpr std::string_view meta = "meta";
}  // namespace bucket

// The key of a record in the `key` bucket.
struct Revision {
  std::int64_t main = 0;
  std::int64_t sub = 0;  // its place within a transaction
  bool tombstone = false;

  auto operator<=>(const Revision&) const = default;
};
[[nodiscard]] std::string encode(const Revision& revision);

[[nodiscard]] std::string encode(const KeyValue& item);

// One write of a key. The views last as long as the visit.
struct Write {
  Revision revision;
  KeyValue item;
  std::string_view encoded;
};
using WriteVisitor = std::function<Result<>(const Write&)>;

// Oldest first.
Result<> for_each_write(const BoltReader& db, const WriteVisitor& visit);
// The same, while checking the structure of the whole file and that etcd can decode what it loads at start.
Result<> check_database(const BoltReader& db, const WriteVisitor& visit = {});

struct DatabaseSummary {
  std::int64_t revision = 1;
  std::int64_t compacted = 0;          // history before this revision is gone
  std::uint64_t consistent_index = 0;  // etcd skips raft entries up to this one as already applied
  std::size_t members = 0;
  std::optional<Version> cluster_version;
};
// Reads a few pages, whatever the file's size.
Result<DatabaseSummary> summarize(const BoltReader& db);

// Edits of the `meta` bucket. etcd resumes at the compaction revision when no record is newer.
void mark_compacted(Records& meta, std::int64_t revision);
void set_consistent_index(Records& meta, std::uint64_t index);

// Adds a lease to the `lease` bucket unless it is there, and says whether it did.
bool add_lease(Records& leases, std::int64_t id, std::int64_t ttl_seconds);

}  // namespace etcd_agent::store
