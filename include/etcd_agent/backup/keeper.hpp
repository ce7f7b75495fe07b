// The daemon's part in backups: one thread captures, and one looks for work that a child process should do.
// No method waits for the disk or the network.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "etcd_agent/backup/take.hpp"

namespace etcd_agent::backup {

struct Progress {
  bool capturing = false;
  std::string timeline;
  std::int64_t revision = 0;     // durable up to here
  std::optional<Time> saved_at;  // when `revision` last rose
  std::string gap;               // why this timeline does not continue the one before
  std::string capture_problem;

  // As of the last review.
  bool reviewed = false;     // since review() was called
  std::optional<Full> full;  // the timeline's newest
  std::uint64_t stored_bytes = 0;
  std::string work;  // why back_up should be called; empty: it need not be
  std::string review_problem;
};

class Keeper {
 public:
  // `changed` is called from the threads, until the destructor returns, when anything but the revision
  // changes.
  Keeper(Subject subject, std::function<void()> changed);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  // The threads save what they have and end by themselves, since a failing disk could hold them for ever.
  ~Keeper();

  [[nodiscard]] const Subject& subject() const;
  [[nodiscard]] Progress progress() const;
  // Forgets the work that was found, and looks again.
  void review();
  // Stops, and waits up to that long for the last changes to be saved and the threads to end.
  void finish(Duration wait);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::vector<std::thread> threads_;
};

}  // namespace etcd_agent::backup
