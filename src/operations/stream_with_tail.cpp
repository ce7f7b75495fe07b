#include "stream_with_tail.hpp"

#include <deque>

#include "etcd_agent/store/database.hpp"

namespace etcd_agent::operations {
namespace {

constexpr std::string_view tail_name = "the present db";

// The writes of one revision, held until the next begins.
class PendingChange {
 public:
  void add(const store::Write& write) {
    revision_ = write.revision.main;
    const auto held = [&](std::string_view text) -> std::string_view { return texts_.emplace_back(text); };
    KeyValue item = write.item;
    item.key = held(item.key);
    item.value = held(item.value);
    item.mod_revision = revision_;
    events_.push_back({.deleted = write.revision.tombstone, .item = item, .encoded = held(write.encoded)});
  }

  [[nodiscard]] std::int64_t revision() const { return revision_; }

  // Whether the visitor wants more.
  Result<bool> deliver(const backup::ChangeVisitor& visit) {
    auto more =
        events_.empty() ? true : visit({.revision = revision_, .time = wall_now(), .events = events_});
    events_.clear();
    texts_.clear();
    return more;
  }

 private:
  std::int64_t revision_ = 0;
  std::vector<backup::Event> events_;
  std::deque<std::string> texts_;
};

}  // namespace

backup::Chain StreamWithTail::extend(backup::Chain chain, std::int64_t reached, std::int64_t db_revision) {
  std::vector<backup::Segment> segments(chain.segments.begin(), chain.segments.end());
  std::erase_if(segments, [&](const backup::Segment& segment) { return segment.first_revision > reached; });
  segments.push_back(
      {.name = std::string(tail_name), .first_revision = reached + 1, .last_revision = db_revision});
  chain.segments = backup::Segments(std::move(segments));
  return chain;
}

Result<> StreamWithTail::read_segment(const backup::Segment& segment, std::int64_t after,
                                      const backup::ChangeVisitor& visit) {
  if (segment.name != tail_name) {
    return backups_.read_segment(segment, after, visit);
  }
  PendingChange pending;
  bool more = true;
  TRY(store::for_each_write(db_, [&](const store::Write& write) -> Result<> {
    if (more && write.revision.main > after) {
      if (write.revision.main != pending.revision()) {
        more = TRY(pending.deliver(visit));
      }
      pending.add(write);
    }
    return {};
  }));
  if (more) {
    TRY(pending.deliver(visit));
  }
  return {};
}

}  // namespace etcd_agent::operations
