#include "etcd_agent/certs/watch.hpp"

#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/config/accepted.hpp"
#include "etcd_agent/host/stamp.hpp"

namespace etcd_agent::certs {

bool Watch::changed() {
  const WallTime present = wall_now();
  if (present < first_expiry_ && host::stamp_of(files_) == stamp_) {
    return false;
  }
  first_expiry_ = {};
  if (const auto config = config::load_accepted(state_dir_)) {
    files_ = surveyed_files(*config);
    stamp_ = host::stamp_of(files_);
    first_expiry_ = WallTime::max();
    const Survey found = survey(*config, present);
    for (const Entry& entry : found.entries) {
      // Go accepts a certificate throughout its last second.
      if (const WallTime end = entry.expires + 1s; end > present) {
        first_expiry_ = std::min(first_expiry_, end);
      }
    }
  }
  return true;
}

}  // namespace etcd_agent::certs
