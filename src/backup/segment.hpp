// Segments: the change stream in blocks that each hold whole revisions and the TTLs of their leases.
#pragma once

#include <map>

#include "block.hpp"
#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::backup {

// From an encoded mvccpb.Event.
std::optional<Event> decode_event(std::string_view encoded);

// The content of the next block.
class Batch {
 public:
  void begin_revision(std::int64_t revision, Time time, bool late);
  void add_event(std::string_view encoded);
  void end_revision();
  // 0 is for a lease that has ended.
  void set_lease(std::int64_t lease, std::int64_t ttl) { leases_[lease] = ttl; }
  [[nodiscard]] bool has_lease(std::int64_t lease) const { return leases_.contains(lease); }

  [[nodiscard]] bool empty() const { return whole_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return whole_.size(); }
  // The revision that has begun and not ended, or 0.
  [[nodiscard]] std::int64_t unfinished() const { return current_revision_; }
  [[nodiscard]] std::size_t unfinished_bytes() const { return current_.size(); }

  // Takes out the whole revisions.
  std::pair<Label, std::string> take();
  // Builds the next block in the memory of one that was taken, which spares growing it again.
  void reuse(std::string spent);

 private:
  Label label_;
  std::string whole_;
  std::string current_;
  std::int64_t current_revision_ = 0;
  Time current_time_;
  std::map<std::int64_t, std::int64_t> leases_;
};

// False if the visitor asked to stop.
Result<bool> decode_changes(const Label& label, std::string_view content, std::int64_t after,
                            const ChangeVisitor& visit);

// A segment opened for reading. Capture may have closed, and so renamed, an open one since it was listed.
Result<Fd> open_segment(const Path& directory, const Segment& segment);
// Visits the blocks in order, checking that each continues the last. The visitor returns false to stop.
Result<> for_each_block(const BlockReader& reader, const Segment& segment,
                        const std::function<Result<bool>(const Block&)>& visit);

// Appends to a timeline's open segment, and closes it when it is large or old.
class SegmentWriter {
 public:
  // Retention deletes whole segments, so they are kept small beside `repository_limit`.
  SegmentWriter(Path timeline, std::uint64_t repository_limit)
      : timeline_(std::move(timeline)), close_bytes_(std::min(32 * MiB, repository_limit / 16)) {}

  // Carries on with an open segment, cutting off whatever follows its last sound block.
  Result<> reopen(const Segment& segment);
  Result<> append(Label label, std::string_view content, Effort effort = Effort::usual);
  Result<> sync();
  Result<> close();
  // Fails if the open segment has been deleted.
  [[nodiscard]] Result<> check() const;
  // Gives back the compressor's memory.
  void rest() { packer_ = {}; }

 private:
  Path timeline_;
  std::uint64_t close_bytes_;
  Fd file_;
  Segment segment_;
  Time begun_;
  Packer packer_;
};

}  // namespace etcd_agent::backup
