// Whether etcd would start correctly on a data directory. Reads only; etcd must not be running on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/version.hpp"
#include "etcd_agent/datadir/manifest.hpp"
#include "etcd_agent/store/wal.hpp"

namespace etcd_agent::datadir {

struct Soundness {
  // absent: no database was ever made there, though a first start that was cut short may have left files.
  enum class Verdict : std::uint8_t { sound, absent, damaged };

  Verdict verdict = Verdict::absent;
  std::string problem;                     // when damaged: a clause such as "the WAL is missing"
  std::optional<Version> cluster_version;  // unknown while the db is missing, or very new
  std::int64_t revision = 0;               // in the db; after a crash the WAL may hold more
  std::int64_t revision_limit = 0;         // when sound: etcd cannot come up at a higher revision than this
  store::MemberIds ids;
  std::size_t members = 0;
  std::uint64_t raft_index = 0;  // of the WAL's last entry

  // etcd would rebuild the db from the WAL, but could not tell if that has lost its end.
  [[nodiscard]] bool lacks_db() const { return verdict == Verdict::sound && revision == 0; }
  // As `etcdutl snapshot restore` leaves it: the log only adds the member. Someone has chosen this data.
  [[nodiscard]] bool is_just_restored() const { return verdict == Verdict::sound && raft_index == 1; }
};

enum class Depth : std::uint8_t {
  quick,     // a few pages of the db, the newest raft snapshot and the last WAL segment: for every start
  thorough,  // every page and every segment: for when etcd has died while starting
};

// Fails only if the files cannot be read, which says nothing about their content.
Result<Soundness> check_soundness(const Path& data_dir, Depth depth = Depth::quick);

// What sound data lacks of the revisions that the manifest records as backed up, which etcd would not notice:
// a clause such as "the db is missing or empty". Empty if nothing.
[[nodiscard]] std::string shortfall(const Soundness& found, const Manifest& manifest);

// Call before creating a first database in a directory found absent: etcd hangs on a WAL without entries.
// Renames what is there to member.unused-<time>.
Result<> set_leftovers_aside(const Path& data_dir);

}  // namespace etcd_agent::datadir
