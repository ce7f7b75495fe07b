#include "etcd_agent/backup/take.hpp"

#include <thread>

#include "auth.hpp"
#include "capture.hpp"
#include "etcd_agent/backup/check.hpp"
#include "etcd_agent/base/text.hpp"
#include "full.hpp"
#include "names.hpp"
#include "upkeep.hpp"

namespace etcd_agent::backup {
namespace {

// One of these runs at a time: a full snapshot, or pruning.
constexpr std::string_view upkeep_lock_file = "upkeep.lock";
constexpr Duration upkeep_wait = 1h;
constexpr Duration capture_wait = 60s;
constexpr Duration snapshot_silence = 60s;

class Taking {
 public:
  Taking(const Subject& subject, std::string pin)
      : subject_(subject), directory_(subject.settings.dir), pin_(std::move(pin)), etcd_(subject.endpoint) {}

  Result<Taken> run(TakeFull when) {
    auto done = attempt(when);
    if (!done && (done.error().number == ENOSPC || done.error().number == EDQUOT) &&
        make_room().value_or(false)) {
      done = attempt(taken_.full_reason.empty() ? when : TakeFull::if_needed);
    }
    TRY(std::move(done));
    const auto chain = newest_chain(TRY(own_timelines(directory_)), head_.timeline);
    if (!chain || chain->last_revision() < head_.revision) {
      return fail("the chain in {} broke while it was being written. Try again", directory_);
    }
    taken_.chain = *chain;
    taken_.revision = head_.revision;
    return taken_;
  }

 private:
  Result<> attempt(TakeFull when) {
    TRY(catch_up(TRY(current_revision())));
    read_auth();
    // The usual case must not wait for somebody else's full snapshot.
    if (when == TakeFull::if_needed && pin_.empty() && !TRY(reason_for_full(when))) return {};
    TRY(lock_upkeep());
    auto reason = TRY(reason_for_full(when));
    auto pruning = TRY(plan_pruning(subject_.settings, TRY(own_timelines(directory_))));
    if (!reason && (!pruning.files.empty() || !pin_.empty())) reason = damage_in(pruning);
    if (reason) TRY(take_full(*reason));
    if (!pin_.empty()) {
      const auto chain = newest_chain(TRY(own_timelines(directory_)), head_.timeline);
      if (!chain) return fail("there is no chain to pin in {}", directory_);
      TRY(Repository(directory_).pin(pin_, chain->full));
    }
    if (reason || !pin_.empty())
      pruning = TRY(plan_pruning(subject_.settings, TRY(own_timelines(directory_))));
    return prune(directory_, pruning);
  }

  Result<> lock_upkeep() {
    if (!upkeep_lock_) upkeep_lock_ = TRY(lock_file(directory_ / upkeep_lock_file, now() + upkeep_wait));
    return {};
  }

  Result<std::int64_t> current_revision() {
    const auto agreed = etcd_.range({.key = "health", .keys_only = true}, call_timeout);
    // A member that has lost its quorum is most in need of a backup.
    if (!agreed && agreed.error().kind == client::Failure::no_leader) return TRY(etcd_.ping(call_timeout));
    return TRY(agreed).revision;
  }

  void read_auth() {
    const auto digest = AuthReader(subject_.endpoint).digest();
    if (!digest)
      taken_.warnings.push_back("cannot tell whether users or roles changed: " + digest.error().message);
    auth_ = digest.value_or(0);
  }

  Result<std::optional<std::string>> reason_for_full(TakeFull when) {
    return why_full(subject_.settings, TRY(own_timelines(directory_)), head_, auth_, when);
  }

  // Captures here unless another process is doing so, and then waits for that one.
  Result<> catch_up(std::int64_t revision) {
    std::int64_t seen = 0;
    for (Instant give_up = now() + capture_wait; now() < give_up; std::this_thread::sleep_for(5ms)) {
      if (auto lock = TRY(CaptureLock::take(directory_))) {
        const auto note_gap = [&](const Head& /*head*/, const std::string& gap) {
          const auto warning = "a new chain begins, because " + gap;
          if (!gap.empty() && !contains(taken_.warnings, warning)) taken_.warnings.push_back(warning);
        };
        head_ = TRY(Capture(subject_, std::move(*lock), nullptr, note_gap).run(revision));
        return {};
      }
      const auto head = published_head(directory_);
      if (!head || parse_timeline_name(head->timeline).value_or(Timeline{}).identity != subject_.identity)
        continue;
      if (head->revision >= revision) {
        head_ = *head;
        return {};
      }
      if (std::exchange(seen, head->revision) != head->revision) give_up = now() + capture_wait;
      ask_for_flush(directory_);
    }
    return fail("the process that captures to {} has not reached revision {}. See `etcd-agent status`",
                directory_, revision);
  }

  Result<> take_full(const std::string& reason) {
    // Waiting for the lock can take long, and the snapshot must go to the timeline of the present.
    TRY(catch_up(TRY(current_revision())));
    const auto timeline = directory_ / head_.timeline;
    // Of two fulls at one revision the later is the newest, whatever the clock did in between.
    const auto last = newest_chain(TRY(own_timelines(directory_)), head_.timeline);
    const auto time = last && last->full.revision >= head_.revision
                          ? std::max(wall_now(), last->full.time + 1ms)
                          : wall_now();
    FullWriter writer(TRY(AtomicFile::create(timeline / "full")), timeline, time, subject_.settings.min_free);
    Result<> written;
    const auto streamed =
        etcd_.snapshot([&](std::string_view bytes) { return written = writer.add(bytes); }, snapshot_silence);
    TRY(written);
    TRY(during("cannot take a full snapshot", Result<>(streamed)));
    const auto full = TRY(writer.finish(auth_, head_.revision));
    taken_.full_reason = reason;
    // Older chains must reach this full before anyone relies on that.
    return catch_up(full.revision);
  }

  // Older chains go only once the last one has been read back.
  std::optional<std::string> damage_in(const Pruning& pruning) {
    if (!pruning.last) return std::nullopt;
    Repository repository(directory_);
    const auto checked = check_chain(repository, *pruning.last);
    return checked ? std::nullopt : std::optional(checked.error().message);
  }

  Result<bool> make_room() {
    TRY(lock_upkeep());
    const auto pruning = TRY(plan_pruning(subject_.settings, TRY(own_timelines(directory_))));
    if (pruning.files.empty() || damage_in(pruning)) return false;
    TRY(prune(directory_, pruning));
    return true;
  }

  const Subject& subject_;
  Path directory_;
  std::string pin_;
  client::Etcd etcd_;
  Fd upkeep_lock_;
  Head head_;
  std::uint64_t auth_ = 0;  // read before the snapshot, so that a change in between causes another
  Taken taken_;
};

}  // namespace

Result<Taken> back_up(const Subject& subject, TakeFull full, const std::string& pin) {
  return Taking(subject, pin).run(full);
}

}  // namespace etcd_agent::backup
