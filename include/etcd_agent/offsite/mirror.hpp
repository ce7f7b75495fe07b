// Copying the backup repository to backup.remote. docs/offsite.md describes the remote's layout.
#pragma once

#include <set>

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::offsite {

// The parts can run side by side, so that a long upload of a full snapshot does not hold up the changes.
struct MirrorOptions {
  bool changes = true;
  bool fulls = true;  // and retention
  bool trust_memory =
      false;  // for changes alone: go by what earlier runs sent, instead of listing the remote
  bool dry_run = false;
};

struct Mirrored {
  std::string remote;  // with this host's prefix
  Strings uploaded;
  std::uint64_t uploaded_bytes = 0;
  Strings deleted;
  std::int64_t revision = 0;  // the newest timeline's last, among the kinds of file that this run mirrors
  Strings warnings;
};

// Blocks on the network. Running it again after any failure does no harm.
Result<Mirrored> mirror(const config::Config& config, const MirrorOptions& options);

// A cheap look at the repository, to tell whether there is anything new to mirror.
struct Survey {
  std::size_t changes = 0;  // digests
  std::size_t fulls = 0;
  std::set<std::string> timelines;  // those that have a full snapshot
};
Result<Survey> survey(const Path& repository);

// When the last run that brought the changes up to date began.
[[nodiscard]] std::optional<WallTime> last_mirrored(const config::Site& site);

}  // namespace etcd_agent::offsite
