#include "capture.hpp"

#include <malloc.h>

#include "etcd_agent/base/log.hpp"
#include "space.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::size_t change_block_bytes = 512 * KiB;
constexpr std::size_t max_revision_bytes = max_block_bytes / 4;
constexpr std::size_t max_known_leases = 4096;
constexpr Duration lease_timeout = 2s;
constexpr Duration request_period = 20ms;
constexpr Duration quiet_period = 3s;
constexpr Duration drain_time = 100ms;
constexpr Duration patience = 60s;

constexpr Duration busy_linger = 5ms;  // a quiet stream is not delayed, so its times are exact

}  // namespace

Capture::Capture(const Subject& subject, CaptureLock lock, const client::Cancellation* cancellation,
                 Observer observer)
    : subject_(subject),
      lock_(std::move(lock)),
      cancellation_(cancellation),
      observer_(std::move(observer)),
      etcd_(subject.endpoint, cancellation),
      lease_reader_(subject.endpoint) {}

Result<Head> Capture::run(std::int64_t revision) {
  TRY(check_free_space(subject_.settings.dir, subject_.settings.min_free));
  position_ = TRY(find_position(subject_, etcd_));
  while (true) {
    batch_ = {};
    received_ = position_->head.revision;
    const auto ended = follow(revision);
    TRY(flush());
    const Gap gap = TRY(ended);
    if (!gap) return position_->head;
    position_ = TRY(begin_timeline(subject_, etcd_, *gap, false));
  }
}

Result<Capture::Gap> Capture::follow(std::int64_t until) {
  // A new timeline also saves the revision it begins at, to recognise this history by.
  auto watch = TRY(etcd_.watch(position_->fresh ? received_ : received_ + 1, call_timeout));
  TRY(publish());
  Instant moment = now();
  Instant last_news = moment;
  Instant stop_at = never;
  while (received_ < until && moment < stop_at) {
    const auto wait = unsaved() ? std::clamp(flush_at_ - moment, 0ms, request_period) : quiet_period;
    const auto item = watch.next(wait, pace_.busy() ? busy_linger : 0ms);
    moment = now();
    pace_.advance(moment);
    if (!item) {
      if (item.error().kind == client::Failure::compacted)
        return item.error().message + " before capture read it";
      if (item.error().kind == client::Failure::cancelled) break;
      return std::unexpected(item.error());
    }
    if (item->kind == client::Watch::Item::Kind::event) {
      if (auto gap = TRY(on_event(item->event, watch.created_at() + 1))) return gap;
      last_news = moment;
    } else if (item->kind == client::Watch::Item::Kind::boundary) {
      TRY(end_revision());
    } else if (!unsaved()) {
      if (until != newest_revision && moment - last_news > patience)
        return fail("etcd did not send revision {}", received_ + 1);
      TRY(on_quiet());
    }
    if (unsaved()) {
      const bool look = moment >= asked_at_ + request_period;
      if (look) asked_at_ = moment;
      if ((look && lock_.take_flush_request()) || moment >= flush_at_) TRY(flush());
    }
    if (stop_at == never && cancellation_ != nullptr && cancellation_->cancelled())
      stop_at = now() + drain_time;
  }
  return std::nullopt;
}

Result<Capture::Gap> Capture::on_event(std::string_view encoded, std::int64_t live_from) {
  const auto event = decode_event(encoded);
  if (!event) return fail("etcd sent a malformed event after revision {}", received_);
  const auto revision = event->item.mod_revision;
  if (revision != batch_.unfinished()) {
    TRY(end_revision());
    const bool is_first = std::exchange(position_->fresh, false) && revision == received_;
    if (revision != received_ + 1 && !is_first) {
      return fmt::format("etcd sent revision {} after {}", revision, received_);
    }
    batch_.begin_revision(revision, wall_now(), revision < live_from);
  }
  batch_.add_event(encoded);
  if (batch_.unfinished_bytes() > max_revision_bytes) {
    return fmt::format("revision {} is larger than {}", revision, format_size(max_revision_bytes));
  }
  // A lease that ends takes its keys along, and its ID may then be granted again with another TTL.
  if (event->deleted && !known_ttls_.empty()) known_ttls_ = {};
  if (event->item.lease != 0) learn_lease(event->item.lease);
  return std::nullopt;
}

Result<> Capture::end_revision() {
  if (batch_.unfinished() == 0) return {};
  received_ = batch_.unfinished();
  pace_.count_revision(batch_.unfinished_bytes());
  batch_.end_revision();
  rested_ = false;
  return batch_.bytes() >= change_block_bytes ? write_block() : Result<>();
}

Result<> Capture::on_quiet() {
  if (!std::exchange(rested_, true)) {
    position_->writer.rest();
    batch_.reuse({});
    ::malloc_trim(0);
  }
  TRY(lock_.check());
  TRY(position_->writer.check());
  observer_(position_->head, position_->gap);
  return {};
}

// Asked at once, since a lease may last only a second.
void Capture::learn_lease(std::int64_t lease) {
  if (batch_.has_lease(lease)) return;
  if (const auto known = known_ttls_.find(lease); known != known_ttls_.end()) {
    batch_.set_lease(lease, known->second);
  } else if (!unread_leases_.empty() || !look_up(lease)) {
    unread_leases_.insert(lease);
  }
}

bool Capture::look_up(std::int64_t lease) {
  lease_reader_.keep_connection(true);
  const auto ttl = lease_reader_.lease_ttl(lease, lease_timeout);
  if (!ttl) return false;
  if (known_ttls_.size() >= max_known_leases) known_ttls_.clear();
  if (*ttl) known_ttls_[lease] = **ttl;
  batch_.set_lease(lease, ttl->value_or(0));
  return true;
}

Result<> Capture::write_block() {
  if (batch_.empty()) return {};
  while (!unread_leases_.empty() && look_up(*unread_leases_.begin()))
    unread_leases_.erase(unread_leases_.begin());
  if (!unread_leases_.empty()) {
    log::warning("backup: etcd did not give the TTLs of {} leases; a restore would give them a short one",
                 unread_leases_.size());
    unread_leases_.clear();
  }
  auto [label, content] = batch_.take();
  auto written = check_free_space(subject_.settings.dir, subject_.settings.min_free);
  if (written) written = position_->writer.append(label, content, pace_.effort());
  batch_.reuse(std::move(content));
  // Nothing more may be written or published: the next capture asks etcd for these revisions again.
  if (!written) received_ = position_->head.revision;
  return written;
}

// The first change after a quiet spell is flushed at once. Half of the promised time is left for the disk.
Result<> Capture::flush() {
  if (!unsaved()) return {};
  flush_at_ = now() + subject_.settings.durable_within / 2;
  TRY(write_block());
  lease_reader_.keep_connection(false);
  // A second fsync can succeed without saving what the first one lost, so a failure is final.
  const auto revision = std::exchange(received_, position_->head.revision);
  TRY(position_->writer.sync());
  position_->head.revision = received_ = revision;
  return publish();
}

Result<> Capture::publish() {
  TRY(lock_.publish(position_->head));
  observer_(position_->head, position_->gap);
  return {};
}

}  // namespace etcd_agent::backup
