#include "etcd_agent/datadir/soundness.hpp"

#include <algorithm>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/protobuf.hpp"
#include "etcd_agent/base/text.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/snap.hpp"

namespace etcd_agent::datadir {
namespace {

// Empty if the file is missing or has no content yet, which etcd treats alike.
Result<std::optional<store::DatabaseSummary>> examine_db(const Path& path, Depth depth) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) == 0 || error == std::errc::no_such_file_or_directory) {
    return std::nullopt;
  }
  const auto db = TRY(store::BoltReader::open(path));
  // A short file is harmless if it lost only free pages, and only a walk can tell.
  if (depth == Depth::thorough || db.file_bytes() < db.used_bytes()) {
    TRY(store::check_database(db));
  }
  return TRY(store::summarize(db));
}

// The index of the raft snapshot that etcd would start from, or 0. It passes over a damaged one, and one that
// the WAL does not record. Without the whole WAL to ask, this is the newest intact one.
Result<std::uint64_t> starting_index(const Path& data_dir, const store::WalSummary* whole_wal) {
  const auto files = TRY(store::list_snaps(store::snap_dir(data_dir)));
  for (const store::SnapFile& file : files) {
    const auto snap = store::read_snap(file.path);
    if (!snap && !store::is_damage(snap.error())) {
      return std::unexpected(snap.error());
    }
    if (snap && (whole_wal == nullptr || (contains(whole_wal->snapshots, snap->position) &&
                                          snap->position.index <= whole_wal->committed))) {
      return snap->position.index;
    }
  }
  return 0;
}

// A member that fell behind its leader is sent a db, which etcd puts in place at the next start if need be.
bool has_db_from_leader(const Path& data_dir, std::uint64_t index) {
  return is_present(store::snap_dir(data_dir) / fmt::format("{:016x}.snap.db", index));
}

// What keeps the db, the raft snapshots and the WAL from working together; empty if nothing does.
Result<std::string> find_mismatch(const Path& data_dir, const std::optional<store::DatabaseSummary>& db,
                                  const std::vector<store::WalSegment>& segments,
                                  const store::WalSummary& wal, store::WalScope scope) {
  if (!wal.damage.empty()) {
    return wal.damage;
  }
  const std::uint64_t applied = db ? db->consistent_index : 0;
  const std::uint64_t start =
      TRY(starting_index(data_dir, scope == store::WalScope::everything ? &wal : nullptr));
  if (start < segments.front().first_index) {
    return fmt::format("the WAL begins at entry {}, and no raft snapshot leads up to it",
                       segments.front().first_index);
  }
  if (applied == 0 && (start > 0 || wal.began_with_restore())) {
    // etcd 3.4 records no index before the first write of a key, but always does before a raft snapshot.
    return db ? "the db is empty" : "the db is missing or empty";
  }
  if (applied < start && !has_db_from_leader(data_dir, start)) {
    return fmt::format("the db is an old copy: it ends at raft entry {}, and the raft snapshot is at {}",
                       applied, start);
  }
  // In a cluster the leader sends the same entries again, so there the db may be ahead.
  if (applied > wal.last_index && db && db->members <= 1) {
    return fmt::format(
        "the WAL ends at entry {} but the db has applied {}, so etcd would silently discard new writes",
        wal.last_index, applied);
  }
  if (wal.committed > wal.last_index) {
    return fmt::format("the WAL ends at entry {} but records {} as committed", wal.last_index, wal.committed);
  }
  return "";
}

// Counts the entries after the db's last that may make a revision. None makes more than one.
class PendingWrites {
 public:
  explicit PendingWrites(std::uint64_t applied) : applied_(applied) {}

  Result<store::WalSummary> scan(const std::vector<store::WalSegment>& segments, store::WalScope scope) {
    // The entries of a segment that is not read may all be writes.
    const std::uint64_t first_read =
        segments.empty()
            ? 0
            : (scope == store::WalScope::everything ? segments.front() : segments.back()).first_index;
    count_ = first_read - std::min(first_read, applied_);
    return store::scan_wal(segments, scope, [this](const store::WalEntry& entry) {
      count_ += entry.position.index > applied_ && !entry.changes_members && may_write(entry.data) ? 1 : 0;
      return Result<>();
    });
  }

  [[nodiscard]] std::int64_t count() const {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(count_, 1ULL << 60U));
  }

 private:
  // In an InternalRaftRequest these are a put, a range's deletion, a transaction and the end of a lease.
  static bool may_write(std::string_view request) {
    bool found = false;
    const bool formed = for_each_field(request, [&](const Field& field) {
      found = found || field.tag == 4 || field.tag == 5 || field.tag == 6 || field.tag == 9;
    });
    return found || !formed;
  }

  std::uint64_t applied_;
  std::uint64_t count_ = 0;
};

Soundness found_damaged(Soundness found, std::string problem) {
  found.verdict = Soundness::Verdict::damaged;
  found.problem = std::move(problem);
  return found;
}

}  // namespace

Result<Soundness> check_soundness(const Path& data_dir, Depth depth) {
  Soundness found;
  const auto examined = examine_db(store::db_file(data_dir), depth);
  if (!examined) {
    if (store::is_damage(examined.error())) {
      return found_damaged(found, "the db is damaged: " + examined.error().message);
    }
    return std::unexpected(examined.error());
  }
  const std::optional<store::DatabaseSummary>& db = *examined;
  const store::DatabaseSummary content = db.value_or(store::DatabaseSummary{});
  found.cluster_version = content.cluster_version;
  found.revision = db ? db->revision : 0;

  const auto segments = TRY(store::list_wal(store::wal_dir(data_dir)));
  // The db and the last segment settle the usual case. Anything else gets the whole log before it is judged.
  auto scope = depth == Depth::quick && content.consistent_index > 0 ? store::WalScope::last_segment
                                                                     : store::WalScope::everything;
  PendingWrites pending(content.consistent_index);
  auto wal = TRY(pending.scan(segments, scope));
  const bool never_written = content.consistent_index == 0 && content.revision <= 1 && wal.last_index == 0 &&
                             wal.damage.empty() && !wal.stray_bytes;
  if (never_written && TRY(store::list_snaps(store::snap_dir(data_dir))).empty()) {
    return found;
  }
  if (segments.empty()) {
    return found_damaged(found, "the WAL is missing, so etcd would silently discard new writes");
  }
  std::string problem = TRY(find_mismatch(data_dir, db, segments, wal, scope));
  if (!problem.empty() && scope == store::WalScope::last_segment) {
    scope = store::WalScope::everything;
    wal = TRY(pending.scan(segments, scope));
    problem = TRY(find_mismatch(data_dir, db, segments, wal, scope));
  }
  found.ids = wal.ids;
  found.members = content.members;
  found.raft_index = wal.last_index;
  if (problem.empty() && wal.last_index == 0) {
    problem = "the WAL has no entries that can be read";
  }
  if (!problem.empty()) {
    return found_damaged(found, std::move(problem));
  }
  found.verdict = Soundness::Verdict::sound;
  found.revision_limit = content.revision + pending.count();
  return found;
}

std::string shortfall(const Soundness& found, const Manifest& manifest) {
  if (found.lacks_db() && manifest.backed_up_revision > 0) {
    return "the db is missing or empty";
  }
  // In a cluster the leader sends the rest.
  if (found.verdict != Soundness::Verdict::sound || found.members > 1 || manifest.member ||
      found.is_just_restored() || found.revision_limit >= manifest.backed_up_revision) {
    return "";
  }
  return fmt::format("it is an old copy, which ends at revision {} though revision {} has been backed up",
                     found.revision_limit, manifest.backed_up_revision);
}

Result<> set_leftovers_aside(const Path& data_dir) {
  const Path member = store::member_dir(data_dir);
  if (!is_present(member)) {
    return {};
  }
  return rename_durably(member,
                        data_dir / fmt::format("member.unused-{}", wall_now().time_since_epoch().count()));
}

}  // namespace etcd_agent::datadir
