// etcd's write-ahead log.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/store/damage.hpp"
#include "etcd_agent/store/file_writer.hpp"

namespace etcd_agent::store {

struct RaftPosition {
  std::uint64_t index = 0;
  std::uint64_t term = 0;

  auto operator<=>(const RaftPosition&) const = default;
};

struct MemberIds {
  std::uint64_t member = 0;
  std::uint64_t cluster = 0;
};

struct WalEntry {
  RaftPosition position;
  bool changes_members = false;
  std::string_view data;  // lasts as long as the visit
};
using EntryVisitor = std::function<Result<>(const WalEntry&)>;

struct WalSegment {
  Path path;
  std::uint64_t sequence = 0;
  std::uint64_t first_index = 0;
};
// Oldest first; empty for a missing directory.
Result<std::vector<WalSegment>> list_wal(const Path& directory);

struct WalSummary {
  MemberIds ids;
  std::uint64_t last_index = 0;  // of the last entry that can be read
  std::uint64_t committed = 0;
  std::vector<RaftPosition> snapshots;  // that it records as taken
  std::string damage;                   // the first thing that would keep etcd from starting; empty: none
  bool torn = false;                    // it ends in half a record, which etcd cuts off by itself
  bool stray_bytes = false;  // data follows what etcd takes for the end (WalScope::everything only)

  // Only a restore records a snapshot in the first term. What its db held is not in the log.
  [[nodiscard]] bool began_with_restore() const {
    return std::ranges::any_of(snapshots, [](const RaftPosition& snapshot) { return snapshot.term == 1; });
  }
};

enum class WalScope : std::uint8_t { last_segment, everything };

// Checks every record's CRC, and visits the entries that pass. It reads on past damage where it can, so the
// visitor may see gaps. Damage is part of the summary, not an error.
Result<WalSummary> scan_wal(const std::vector<WalSegment>& segments, WalScope scope,
                            const EntryVisitor& visit = {});

// Writes a log of one segment into an existing directory.
class WalWriter {
 public:
  static Result<WalWriter> create(const Path& directory, const MemberIds& ids, Durability durability);

  Result<> add_entry(const WalEntry& entry);
  Result<> add_snapshot(const RaftPosition& position, std::uint64_t voter);
  // Marks everything up to `last` as committed.
  Result<> finish(const RaftPosition& last);

 private:
  WalWriter(FileWriter file, Durability durability) : file_(std::move(file)), durability_(durability) {}
  Result<> add_record(std::uint64_t type, std::string_view data);

  FileWriter file_;
  Durability durability_;
  std::uint32_t crc_ = 0;
};

}  // namespace etcd_agent::store
