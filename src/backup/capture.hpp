// Copies etcd's change stream into the repository.
#pragma once

#include <set>
#include <unordered_map>

#include "continuity.hpp"
#include "pace.hpp"

namespace etcd_agent::backup {

class Capture {
 public:
  // Told what is durable, after each flush and every few seconds, and of any gap before the timeline.
  using Observer = std::function<void(const Head&, const std::string& gap)>;

  Capture(const Subject& subject, CaptureLock lock, const client::Cancellation* cancellation,
          Observer observer);

  // Until `revision` is durable, or a failure; a cancellation is not one. Either way, what it received is
  // saved.
  Result<Head> run(std::int64_t revision);

 private:
  // Gives a gap's cause if one ends the timeline.
  using Gap = std::optional<std::string>;
  Result<Gap> follow(std::int64_t until);
  Result<Gap> on_event(std::string_view encoded, std::int64_t live_from);
  Result<> end_revision();
  Result<> on_quiet();
  void learn_lease(std::int64_t lease);
  bool look_up(std::int64_t lease);
  Result<> write_block();
  Result<> flush();
  Result<> publish();
  [[nodiscard]] bool unsaved() const { return received_ > position_->head.revision || !batch_.empty(); }

  const Subject& subject_;
  CaptureLock lock_;
  const client::Cancellation* cancellation_;
  Observer observer_;
  client::Etcd etcd_;
  client::Etcd lease_reader_;  // not cancelled, so that the last revisions get their TTLs too
  std::optional<Position> position_;
  Batch batch_;
  std::int64_t received_ = 0;  // the last whole revision
  std::unordered_map<std::int64_t, std::int64_t> known_ttls_;
  std::set<std::int64_t> unread_leases_;
  Instant flush_at_;
  Instant asked_at_;  // when a flush request was last looked for
  Pace pace_;
  bool rested_ = true;
};

}  // namespace etcd_agent::backup
