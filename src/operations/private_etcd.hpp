// An etcd of the agent's own, on a directory that is not the live one. It listens only on sockets inside that
// directory, so nothing that cannot read the files can reach it. It is killed when these return.
#pragma once

#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/store/data_dir.hpp"

namespace etcd_agent::operations {

// Starts it and waits until it says that it serves.
Result<> prove_etcd_starts(const datadir::Binary& binary, const Path& data_dir);

// Brings the db of `data_dir` up to date with the entries of another directory's WAL, as far as they can be
// read. Afterwards the db is the only file there.
Result<store::Replay> replay_wal(const datadir::Binary& binary, const Path& data_dir,
                                 const std::vector<store::WalSegment>& wal, const store::Member& member);

}  // namespace etcd_agent::operations
