// What the remote lacks and what it need not keep, decided from names alone.
#pragma once

#include <set>

#include "remote.hpp"

namespace etcd_agent::offsite {

using Timelines = std::vector<backup::Timeline>;

// The revisions and notes of one timeline that the remote has.
struct Coverage {
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;  // first and last; in order, with gaps between
  std::set<std::string> notes;

  void add(std::int64_t first, std::int64_t last);
  // The revision before the first missing one, counting from `first`.
  [[nodiscard]] std::int64_t reach_from(std::int64_t first) const;
};

// By timeline.
[[nodiscard]] std::map<std::string, Coverage> coverage_of(const Files& files);

// The path within a repository, without a host's prefix.
[[nodiscard]] std::string without_prefix(const std::string& name);

// Those under one host's prefix, in order, and without their changes.
[[nodiscard]] std::vector<backup::Chain> chains_under(const Files& files, const std::string& prefix);

// The chains whose full snapshots may go, oldest first: all but the newest `keep`, those younger than
// `min_age`, those that are still in the local repository, and the newest of each database.
[[nodiscard]] std::vector<backup::Chain> expired_chains(const std::vector<backup::Chain>& own,
                                                        const Timelines& local,
                                                        const config::Offsite& settings, WallTime present);

// The files under `prefix` that no full snapshot in `remaining`, under any prefix, has a use for, now that
// the full snapshots `deleted` have gone.
[[nodiscard]] Files unused_files(const Files& remaining, const Files& deleted, const std::string& prefix,
                                 const Timelines& local, const config::Offsite& settings, WallTime present);

}  // namespace etcd_agent::offsite
