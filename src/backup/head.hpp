// One process captures at a time. It holds a lock file, in which it says how far it has durably got.
#pragma once

#include <optional>
#include <string>

#include "etcd_agent/base/fd.hpp"

namespace etcd_agent::backup {

struct Head {
  std::string timeline;
  std::int64_t revision = 0;
};

class CaptureLock {
 public:
  // Nothing: another process has it.
  static Result<std::optional<CaptureLock>> take(const Path& directory);
  CaptureLock(CaptureLock&&) = default;
  CaptureLock& operator=(CaptureLock&&) = delete;
  CaptureLock(const CaptureLock&) = delete;
  CaptureLock& operator=(const CaptureLock&) = delete;
  ~CaptureLock();

  Result<> publish(const Head& head);
  // Fails if the directory was removed, replaced or mounted over, since writes would then go nowhere.
  [[nodiscard]] Result<> check() const;
  // Whether someone has called ask_for_flush since the last time.
  bool take_flush_request();

 private:
  CaptureLock(Path directory, Fd file) : directory_(std::move(directory)), file_(std::move(file)) {}

  Path directory_;
  Fd file_;
};

// Means something only while another process holds the lock.
std::optional<Head> published_head(const Path& directory);
void ask_for_flush(const Path& directory);

}  // namespace etcd_agent::backup
