// How fast changes arrive, which decides how much effort capture spends on each.
#pragma once

#include <algorithm>

#include "block.hpp"

namespace etcd_agent::backup {

class Pace {
 public:
  void count_revision(std::size_t bytes) {
    ++current_.revisions;
    current_.bytes += bytes;
  }

  void advance(Instant moment) {
    if (const Duration elapsed = moment - since_; elapsed >= period) {
      last_ = {current_.revisions * period / elapsed, current_.bytes * period.count() / elapsed.count()};
      current_ = {};
      since_ = moment;
    }
  }

  // Waking for each revision would then cost more than saving it.
  [[nodiscard]] bool busy() const { return std::max(last_.revisions, current_.revisions) >= busy_revisions; }

  // In a flood, compression is most of capture's work, and takes the CPU from etcd when it needs it most.
  [[nodiscard]] Effort effort() const {
    return busy() && std::max(last_.bytes, current_.bytes) >= flood_bytes ? Effort::light : Effort::usual;
  }

 private:
  struct Count {
    std::int64_t revisions = 0;
    std::uint64_t bytes = 0;
  };

  // Both limits are for one period.
  static constexpr Duration period = 100ms;
  static constexpr std::int64_t busy_revisions = 50;
  static constexpr std::uint64_t flood_bytes = MiB;

  Instant since_;
  Count last_;
  Count current_;
};

}  // namespace etcd_agent::backup
