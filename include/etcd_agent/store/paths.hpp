// Where etcd keeps its files within a data directory.
#pragma once

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::store {

[[nodiscard]] inline Path member_dir(const Path& data_dir) { return data_dir / "member"; }
[[nodiscard]] inline Path wal_dir(const Path& data_dir) { return member_dir(data_dir) / "wal"; }
[[nodiscard]] inline Path snap_dir(const Path& data_dir) { return member_dir(data_dir) / "snap"; }
[[nodiscard]] inline Path db_file(const Path& data_dir) { return snap_dir(data_dir) / "db"; }

}  // namespace etcd_agent::store
