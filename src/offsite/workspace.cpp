#include "workspace.hpp"

#include <cstdlib>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/log.hpp"

namespace etcd_agent::offsite {

Result<Workspace> Workspace::create(const config::Site& site) {
  const Path parent = offsite_dir(site);
  TRY(make_directories(parent, 0700));
  // Keeps a directory that is made, and not yet locked, from being taken for a leftover.
  const Fd making = TRY(lock_file(parent / "work.lock", now() + 5min));
  for (const auto& other : TRY(list_directory(parent))) {
    if (other.filename().native().starts_with("work-") && lock_file(other / "lock", now())) {
      std::ignore = remove_tree(other);
    }
  }
  std::string path = parent / "work-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return fail_errno("cannot make a directory in {}", parent);
  Fd lock = TRY(lock_file(Path(path) / "lock", now()));
  return Workspace(path, std::move(lock));
}

Workspace::~Workspace() {
  if (lock_) std::ignore = remove_tree(path_);
}

}  // namespace etcd_agent::offsite
