// Reads backups through their checksums, without restoring them.
#pragma once

#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::backup {

// Fails unless the full snapshot and every change to the chain's end are there and sound.
Result<> check_chain(Source& source, const Chain& chain);

struct ChainVerdict {
  Chain chain;
  std::int64_t reaches = 0;  // the last revision that it restores; 0 if its full snapshot is damaged
  std::string problem;       // empty: none
};

// Reads each file once, however many chains share it.
Result<std::vector<ChainVerdict>> check_source(Source& source);

}  // namespace etcd_agent::backup
