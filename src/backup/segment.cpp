#include "segment.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <protozero/pbf_writer.hpp>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/protobuf.hpp"
#include "names.hpp"

namespace etcd_agent::backup {
namespace {

// A block's content is a protobuf message whose order matters: a time begins the next revision.
constexpr std::uint32_t time_field = 1;
constexpr std::uint32_t late_field = 2;
constexpr std::uint32_t event_field = 3;
constexpr std::uint32_t lease_field = 4;  // followed by its TTL
constexpr std::uint32_t ttl_field = 5;

constexpr Duration segment_close_age = 1h;

struct DecodedBlock {
  struct Revision {
    Time time;
    bool late = false;
    std::vector<Event> events;
  };
  std::vector<Revision> revisions;
  std::map<std::int64_t, std::int64_t> ttls;
};

std::optional<DecodedBlock> decode_block(const Label& label, std::string_view content) {
  DecodedBlock block;
  std::int64_t lease = 0;
  bool sound = true;
  const bool parsed = for_each_field(content, [&](const Field& field) {
    if (!sound) return;
    if (field.tag == time_field) {
      sound = block.revisions.empty() || !block.revisions.back().events.empty();
      block.revisions.push_back({.time = Time(Duration(field.integer()))});
    } else if (field.tag == lease_field) {
      lease = field.integer();
    } else if (field.tag == ttl_field) {
      block.ttls[lease] = field.integer();
    } else if (block.revisions.empty()) {
      sound = false;
    } else if (field.tag == late_field) {
      block.revisions.back().late = field.number != 0;
    } else if (field.tag == event_field) {
      const auto event = decode_event(field.bytes);
      sound = event && event->item.mod_revision == label.first + std::ssize(block.revisions) - 1;
      if (sound) block.revisions.back().events.push_back(event.value_or(Event{}));
    }
  });
  if (!parsed || !sound || std::ssize(block.revisions) != label.last - label.first + 1 ||
      block.revisions.empty() || block.revisions.back().events.empty()) {
    return std::nullopt;
  }
  return block;
}

}  // namespace

std::optional<Event> decode_event(std::string_view encoded) {
  Event event;
  const bool formed = for_each_field(encoded, [&](const Field& field) {
    if (field.tag == 1) event.deleted = field.number == 1;
    if (field.tag == 2) event.encoded = field.bytes;
  });
  event.item = decode_key_value(event.encoded).value_or(KeyValue{});
  if (!formed || event.item.key.empty() || event.item.mod_revision <= 0) return std::nullopt;
  return event;
}

void Batch::begin_revision(std::int64_t revision, Time time, bool late) {
  current_revision_ = revision;
  current_time_ = time;
  current_.clear();
  protozero::pbf_writer writer(current_);
  writer.add_int64(time_field, time.time_since_epoch().count());
  if (late) writer.add_bool(late_field, true);
}

void Batch::add_event(std::string_view encoded) {
  protozero::pbf_writer(current_).add_bytes(event_field, encoded.data(), encoded.size());
}

void Batch::end_revision() {
  if (whole_.empty()) label_.first = current_revision_;
  label_.last = std::exchange(current_revision_, 0);
  label_.time = current_time_;
  whole_ += current_;
  current_.clear();
}

std::pair<Label, std::string> Batch::take() {
  std::string content = std::exchange(whole_, {});
  {
    protozero::pbf_writer writer(content);
    for (const auto& [lease, ttl] : leases_) {
      writer.add_int64(lease_field, lease);
      writer.add_int64(ttl_field, ttl);
    }
  }
  if (unfinished() == 0) {
    leases_.clear();
    current_.shrink_to_fit();
  }
  return {label_, std::move(content)};
}

void Batch::reuse(std::string spent) {
  spent.clear();
  if (whole_.empty()) whole_.swap(spent);
}

Result<bool> decode_changes(const Label& label, std::string_view content, std::int64_t after,
                            const ChangeVisitor& visit) {
  auto block = decode_block(label, content);
  if (!block) return fail("revisions {} to {} are malformed", label.first, label.last);
  for (auto number = label.first - 1; auto& revision : block->revisions) {
    if (++number <= after) continue;
    for (auto& event : revision.events) {
      if (const auto ttl = block->ttls.find(event.item.lease); ttl != block->ttls.end())
        event.lease_ttl = ttl->second;
    }
    if (!TRY(visit({number, revision.time, revision.late, revision.events}))) return false;
  }
  return true;
}

Result<Fd> open_segment(const Path& directory, const Segment& segment) {
  const auto path = directory / segment.name;
  auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (file || !segment.open || file.error().number != ENOENT) return file;
  for (const auto& other : TRY(list_directory(path.parent_path()))) {
    const auto closed = parse_segment({other.native()});
    if (closed && closed->first_revision == segment.first_revision)
      return open_file(other, O_RDONLY | O_NONBLOCK);
  }
  return file;
}

Result<> for_each_block(const BlockReader& reader, const Segment& segment,
                        const std::function<Result<bool>(const Block&)>& visit) {
  std::uint64_t offset = 0;
  std::int64_t last = segment.first_revision - 1;
  while (const auto block = TRY(reader.block_at(offset))) {
    const auto& label = block->label;
    if (label.kind != Label::Kind::changes || label.first != last + 1 || label.last < label.first ||
        label.last - label.first > static_cast<std::int64_t>(max_block_bytes)) {
      return fail("at byte {}: revision {} should come next", offset, last + 1);
    }
    if (!TRY(visit(*block))) return {};
    last = label.last;
    offset = block->end();
  }
  if (last < segment.last_revision)
    return fail("it ends at revision {}, not {}", last, segment.last_revision);
  return {};
}

Result<> SegmentWriter::reopen(const Segment& segment) {
  segment_ = {
      .first_revision = segment.first_revision, .last_revision = segment.first_revision - 1, .open = true};
  const auto path = timeline_ / segment_file_name(segment_);
  Fd file = TRY(open_file(path, O_RDWR | O_APPEND));
  BlockReader reader(file.get(), timeline_tag(path));
  const auto read = for_each_block(reader, segment_, [&](const Block& block) -> Result<bool> {
    TRY(reader.unpack(block));
    if (block.offset == 0) begun_ = block.label.time;
    segment_.last_revision = block.label.last;
    segment_.last_time = block.label.time;
    segment_.stored_bytes = block.end();
    return true;
  });
  if (!read) {
    // An I/O error or a later format says nothing against the content.
    if (read.error().number != 0) return during(path.native(), read);
    log::warning("backup: {} is damaged ({}); capturing again from revision {}", path, read.error().message,
                 segment_.last_revision + 1);
    std::error_code no_copy;
    std::filesystem::copy_file(path, Path(path).replace_extension(".damaged"), no_copy);
  }
  if (segment_.stored_bytes == 0) return remove_file(path);
  if (::ftruncate(file.get(), static_cast<off_t>(segment_.stored_bytes)) != 0)
    return fail_errno("cannot trim {}", path);
  file_ = std::move(file);
  return sync();
}

Result<> SegmentWriter::append(Label label, std::string_view content, Effort effort) {
  if (file_ && (segment_.stored_bytes >= close_bytes_ || abs(label.time - begun_) >= segment_close_age)) {
    TRY(close());
  }
  if (!file_) {
    segment_ = {.first_revision = label.first, .open = true};
    begun_ = label.time;
  }
  const auto path = timeline_ / segment_file_name(segment_);
  if (!file_) {
    file_ = TRY(open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL));
    TRY(sync_directory(timeline_));
  }
  label.timeline = timeline_tag(path);
  const auto block = TRY(packer_.pack(label, content, effort));
  TRY(during(fmt::format("cannot write {}", path), write_all(file_.get(), block)));
  segment_.last_revision = label.last;
  segment_.last_time = label.time;
  segment_.stored_bytes += block.size();
  return {};
}

Result<> SegmentWriter::sync() {
  if (!file_) return {};
  if (::fdatasync(file_.get()) != 0)
    return fail_errno("cannot flush {}", timeline_ / segment_file_name(segment_));
  ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);  // the page cache is better spent on etcd's db
  return check();
}

Result<> SegmentWriter::check() const {
  const auto path = file_ ? timeline_ / segment_file_name(segment_) : timeline_;
  if (!is_present(path)) return fail("{} was removed while it was being written", path);
  return {};
}

Result<> SegmentWriter::close() {
  if (!file_) return {};
  TRY(sync());
  file_ = Fd();
  const auto open_path = timeline_ / segment_file_name(segment_);
  segment_.open = false;
  return rename_durably(open_path, timeline_ / segment_file_name(segment_));
}

}  // namespace etcd_agent::backup
