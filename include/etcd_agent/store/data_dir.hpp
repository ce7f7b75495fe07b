// Makes data directories that etcd starts on, around a db file that is already in its place.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/version.hpp"
#include "etcd_agent/store/wal.hpp"

namespace etcd_agent::store {

struct Member {
  MemberIds ids;
  std::string name;
  Strings peer_urls;
};

// The directories alone, private to their owner.
Result<> make_member_dirs(const Path& data_dir);
Result<> sync_member_dirs(const Path& data_dir);

// Does what `etcdutl snapshot restore` does, without copying the db: `member` becomes the only member of a
// new cluster of the series `etcd`, with a new log and no alarms. Durable when it returns.
Result<> start_new_cluster(const Path& data_dir, const Member& member, const Version& etcd);

// Applying entries needs etcd itself, since they hold transactions and pass permission checks. prepare_replay
// gives the db a log with the entries of `wal` that it lacks, as far as they run without a gap. etcd started
// on it applies them and does nothing else: it is no voter there, so it never leads, takes no writes and
// expires no lease. Once replay_is_done, kill it and call finish_replay. The log is then of no further use.
struct Replay {
  std::uint64_t last_index = 0;  // the db will hold everything up to this entry
  bool several_members = false;  // the entries include a change of membership after the first member
};
Result<Replay> prepare_replay(const Path& data_dir, const std::vector<WalSegment>& wal, const Member& member,
                              const Version& etcd);
// May be asked while etcd runs.
[[nodiscard]] bool replay_is_done(const Path& data_dir);
Result<> finish_replay(const Path& data_dir, const Replay& replay);

// A db as etcd has it before the first entry.
Result<> create_empty_database(const Path& path, const Member& member);

}  // namespace etcd_agent::store
