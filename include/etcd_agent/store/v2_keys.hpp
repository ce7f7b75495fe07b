// Keys written through the v2 API. They are in the raft snapshots and the WAL, never in the db or its
// backups.
#pragma once

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::store {

// Sorted, empty directories included. It may be asked while etcd runs. It errs towards too many: a write in
// the WAL counts even if its condition failed.
Result<Strings> find_v2_keys(const Path& data_dir);

}  // namespace etcd_agent::store
