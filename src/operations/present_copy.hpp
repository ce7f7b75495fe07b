// A copy of the live db that holds every write of the live WAL, for an older etcd to go on from.
#pragma once

#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/store/bolt_reader.hpp"
#include "etcd_agent/store/data_dir.hpp"
#include "key_digest.hpp"

namespace etcd_agent::operations {

struct Present {
  store::BoltReader db;
  KeyDigest digest;
  std::int64_t compacted = 0;
  std::size_t members = 0;
  bool corrupt_alarm = false;
};

// Makes it the db of the directory `copy`. etcd must be down. `member` is given the IDs that the WAL has.
Result<Present> copy_present(const config::Config& config, const Path& data_dir, const Path& copy,
                             const datadir::Binary& older, store::Member& member);

// Keys, leases and users are stored alike from etcd 3.4 to 3.7, whose own downgrades change only the labels
// that store::start_new_cluster does. Fails if the db holds anything that those releases do not write.
Result<> check_can_be_relabelled(const store::BoltReader& db);

}  // namespace etcd_agent::operations
