#include "etcd_agent/backup/keeper.hpp"

#include <sched.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "auth.hpp"
#include "capture.hpp"
#include "names.hpp"
#include "upkeep.hpp"

namespace etcd_agent::backup {
namespace {

constexpr Duration first_retry = 100ms;
constexpr Duration last_retry = 5s;
constexpr Duration review_period = 30s;
constexpr Duration stuck_after = 10s;

}  // namespace

struct Keeper::Shared {
  Shared(Subject what, std::function<void()> on_change)
      : subject(std::move(what)), changed(std::move(on_change)) {}

  struct AuthPoll {
    Result<std::uint64_t> digest = 0;
    std::string full;  // the newest when it was read
    Instant due;
  };

  void capture_loop() {
    // The same share of the CPU, but waking does not interrupt etcd.
    const sched_param none{};
    ::sched_setscheduler(0, SCHED_BATCH, &none);
    Duration retry = first_retry;
    do {
      const auto began = now();
      const auto ended = capture_once();
      retry = ended || now() - began > last_retry ? first_retry : std::min(retry * 2, last_retry);
      const std::scoped_lock guard(mutex);
      const auto problem = ended ? "" : ended.error().message;
      if (!ended) heard_at = now();
      if (std::exchange(progress.capturing, false) || progress.capture_problem != problem) {
        progress.capture_problem = problem;
        review_locked();  // a full disk may be cured by pruning
        notify();
      }
    } while (cancellation.sleep(retry));
  }

  Result<> capture_once() {
    auto lock = TRY(CaptureLock::take(subject.settings.dir));
    if (!lock) return {};  // `backup now` has it for a moment
    TRY(Capture(subject, std::move(*lock), &cancellation, std::bind_front(&Shared::on_saved, this))
            .run(newest_revision));
    return {};
  }

  void on_saved(const Head& head, const std::string& gap) {
    const std::scoped_lock guard(mutex);
    heard_at = now();
    if (std::exchange(progress.revision, head.revision) != head.revision) progress.saved_at = wall_now();
    // Far ahead of the last review, the chain may have grown too long.
    if (head.revision - reviewed_revision >= subject.settings.chain_revisions) {
      reviewed_revision = head.revision;
      review_locked();
    }
    if (progress.capturing && progress.timeline == head.timeline) return;
    if (progress.timeline != head.timeline) {
      progress.timeline = head.timeline;
      progress.gap = gap;
      progress.full.reset();
    }
    progress.capturing = true;
    progress.capture_problem.clear();
    review_locked();
    notify();
  }

  void review_loop() {
    AuthReader reader(subject.endpoint, &cancellation);
    AuthPoll auth;
    const auto& settings = subject.settings;
    const auto period = std::min({review_period, settings.auth_interval, settings.full_interval / 4});
    std::unique_lock guard(mutex);
    while (true) {
      wake.wait_for(guard, period, [&] { return review_asked || cancellation.cancelled(); });
      if (cancellation.cancelled()) return;
      review_asked = false;
      reviewed_revision = progress.revision;
      auto found = progress;
      guard.unlock();
      const auto done = survey(reader, auth, found);
      guard.lock();
      if (review_asked) continue;  // what it saw is out of date
      if (!done) found.review_problem = done.error().message;
      const bool differs = !std::exchange(progress.reviewed, true) || found.work != progress.work ||
                           found.review_problem != progress.review_problem;
      progress.full = found.full;
      progress.stored_bytes = found.stored_bytes;
      progress.work = found.work;
      progress.review_problem = found.review_problem;
      if (differs) notify();
    }
  }

  Result<> survey(AuthReader& reader, AuthPoll& auth, Progress& found) const {
    const auto& settings = subject.settings;
    found.work.clear();
    found.review_problem.clear();
    const auto timelines = TRY(own_timelines(settings.dir));
    const auto chain = newest_chain(timelines, found.timeline);
    found.full = chain ? std::optional(chain->full) : std::nullopt;
    if (found.capturing) {
      // A digest from before the newest full snapshot would ask for another.
      if (chain && (now() >= auth.due || auth.full != chain->full.name)) {
        auth = {reader.digest(), chain->full.name, now() + settings.auth_interval};
      }
      if (!auth.digest) found.review_problem = "cannot read users and roles: " + auth.digest.error().message;
      const Head head{found.timeline, found.revision};
      found.work =
          why_full(settings, timelines, head, auth.digest.value_or(0), TakeFull::if_due).value_or("");
    }
    const auto pruning = TRY(plan_pruning(settings, timelines));
    found.stored_bytes = pruning.kept_bytes;
    if (found.work.empty() && !pruning.files.empty()) found.work = "old backups can go";
    return {};
  }

  void review_locked() {
    review_asked = true;
    wake.notify_all();
  }

  void notify() const {
    if (changed) changed();
  }

  void stop() {
    const std::scoped_lock guard(mutex);
    changed = nullptr;
    cancellation.cancel();
    wake.notify_all();
  }

  const Subject subject;
  client::Cancellation cancellation;
  std::mutex mutex;  // guards the rest
  std::condition_variable wake;
  std::function<void()> changed;
  Progress progress;
  std::int64_t reviewed_revision = 0;
  Instant heard_at = now();  // from the capturing thread
  bool review_asked = false;
  std::size_t threads_ended = 0;
};

Keeper::Keeper(Subject subject, std::function<void()> changed)
    : shared_(std::make_shared<Shared>(std::move(subject), std::move(changed))) {
  for (const auto loop : {&Shared::capture_loop, &Shared::review_loop}) {
    threads_.emplace_back([shared = shared_, loop] {
      std::invoke(loop, *shared);
      const std::scoped_lock guard(shared->mutex);
      ++shared->threads_ended;
      shared->wake.notify_all();
    });
  }
}

Keeper::~Keeper() {
  finish({});
  for (auto& thread : threads_) thread.detach();
}

const Subject& Keeper::subject() const { return shared_->subject; }

Progress Keeper::progress() const {
  const std::scoped_lock guard(shared_->mutex);
  auto progress = shared_->progress;
  if (now() - shared_->heard_at > std::max(stuck_after, subject().settings.durable_within)) {
    progress.capture_problem =
        fmt::format("capture is stuck: the disk of {}, or etcd, does not answer", subject().settings.dir);
  }
  return progress;
}

void Keeper::review() {
  const std::scoped_lock guard(shared_->mutex);
  shared_->progress.work.clear();
  shared_->progress.reviewed = false;
  shared_->review_locked();
}

void Keeper::finish(Duration wait) {
  shared_->stop();
  std::unique_lock guard(shared_->mutex);
  if (!shared_->wake.wait_for(guard, wait, [&] { return shared_->threads_ended >= threads_.size(); })) return;
  guard.unlock();
  for (auto& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace etcd_agent::backup
