// Whether two stores hold the same keys. etcd's own hash will not do: it depends on when each was compacted.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "etcd_agent/client/etcd.hpp"

namespace etcd_agent::operations {

// Of every key at one revision, with its value, revisions, version and lease. Only for use within one
// process.
struct KeyDigest {
  std::int64_t revision = 0;
  std::int64_t keys = 0;
  std::uint64_t sum = 0;
};

// Keys some tens of megabytes apart. However few keys a read returns, etcd walks its index to the end of the
// range, so reading everything takes quadratic time unless the ranges end at these.
using Landmarks = std::set<std::string, std::less<>>;

// At the db's last revision. Checks the structure of the whole file on the way.
Result<KeyDigest> digest_keys(const Path& db_file, Landmarks* landmarks = nullptr);
// As clients see it; revision 0 is the current one. Empty if that revision has been compacted away.
Result<std::optional<KeyDigest>> digest_keys(client::Etcd& etcd, std::int64_t revision,
                                             const Landmarks& landmarks);

Result<> expect_same(const KeyDigest& expected, const KeyDigest& found);

}  // namespace etcd_agent::operations
