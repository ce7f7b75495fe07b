// Finding the least lossy way to whole data, by building it.
#pragma once

#include "etcd_agent/operations/recover.hpp"

namespace etcd_agent::operations {

struct Prepared {
  Remedy remedy;  // its way is none if there is no way; its consequences then say why
  Successor successor;
};

// Leaves the data directory as it is, and the replacement in `staging`. Without `may_lose`, looks only for a
// replay.
Result<Prepared> prepare_remedy(const config::Config& config, const datadir::Location& location,
                                const Staging& staging, bool may_lose, const Progress& progress);

}  // namespace etcd_agent::operations
