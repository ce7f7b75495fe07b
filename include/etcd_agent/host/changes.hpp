// Waiting by event, not by polling.
#pragma once

#include "etcd_agent/base/fd.hpp"

namespace etcd_agent::host {

// A descriptor that becomes readable when something changed. Make it before looking, and no change is missed.
class Changes {
 public:
  // A file is replaced in the directory, or removed from it.
  static Result<Changes> in_directory(const Path& directory);
  static Result<Changes> of_mounts_and_addresses();

  [[nodiscard]] int fd() const { return poller_.get(); }
  void clear() const;
  // False if the deadline came first.
  // NOLINTNEXTLINE(modernize-use-nodiscard): a caller may just look again either way
  bool wait(Instant deadline) const;

 private:
  static Result<Changes> of(Fd messages, Fd mount_table);

  Fd poller_;
  Fd messages_;
  Fd mount_table_;
};

}  // namespace etcd_agent::host
