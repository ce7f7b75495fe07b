#pragma once

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/config/site.hpp"

namespace etcd_agent::offsite {

[[nodiscard]] inline Path offsite_dir(const config::Site& site) { return site.state_dir / "offsite"; }

// A private directory for files on their way to or from a remote. It goes with its owner; if that is killed,
// the next one to be made removes it.
class Workspace {
 public:
  static Result<Workspace> create(const config::Site& site);
  Workspace(Workspace&&) = default;
  Workspace& operator=(Workspace&&) = delete;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Workspace(Path path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  Path path_;
  Fd lock_;
};

}  // namespace etcd_agent::offsite
