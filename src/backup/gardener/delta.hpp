// A delta's content: a JSON array of watch events, each with the time it was received.
#pragma once

#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::backup::gardener {

// Visits whole revisions, holding the events of one at a time.
Result<> parse_delta(std::string_view json, const ChangeVisitor& visit);

}  // namespace etcd_agent::backup::gardener
