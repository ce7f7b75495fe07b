// Changes to the host, each described, and under a dry run only described.
#pragma once

#include <functional>

#include "host_files.hpp"

namespace etcd_agent::operations {

class Installer {
 public:
  Installer(config::Site site, bool dry_run) : site_(std::move(site)), dry_run_(dry_run) {}

  Result<> apply(std::string description, const std::function<Result<>()>& change);
  Result<> write(const HostFile& file);

  // Keeps a file that is not ours in the state directory first.
  Result<> replace(const HostFile& file);
  Result<> put_back(const HostFile& file);
  [[nodiscard]] Path kept_copy(const Path& path) const;

  // So that dpkg puts its own package's file with the kept copy, and not over ours.
  Result<> divert(const Path& path, bool diverted);

  [[nodiscard]] const Strings& changes() const { return changes_; }

 private:
  config::Site site_;
  bool dry_run_;
  Strings changes_;
};

[[nodiscard]] bool is_ours(const Path& host_file);
[[nodiscard]] bool is_current(const HostFile& file);

}  // namespace etcd_agent::operations
