// Whether the running etcd continues the history that the repository holds.
#pragma once

#include "etcd_agent/backup/take.hpp"
#include "etcd_agent/client/etcd.hpp"
#include "head.hpp"
#include "segment.hpp"

namespace etcd_agent::backup {

inline constexpr Duration call_timeout = 30s;

// Where capture goes on.
struct Position {
  Head head;
  SegmentWriter writer;
  bool fresh = false;  // the timeline begins at head.revision, and holds nothing yet
  std::string gap;     // why the one before could not be continued, where that was not to be expected
};

// Continues the newest timeline if no revision can be missing and none differs, and otherwise begins one.
// The caller holds the capture lock.
Result<Position> find_position(const Subject& subject, client::Etcd& etcd);
// With `reach_back`, a cluster's timeline begins in the past, to meet that of the member before.
Result<Position> begin_timeline(const Subject& subject, client::Etcd& etcd, std::string gap,
                                bool reach_back = true);

}  // namespace etcd_agent::backup
