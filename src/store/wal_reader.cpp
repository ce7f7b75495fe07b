#include <algorithm>

#include "bytes.hpp"
#include "crc32c.hpp"
#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/wal.hpp"
#include "wal_format.hpp"

namespace etcd_agent::store {
namespace {

constexpr std::size_t wal_read_size = 128 * KiB;
constexpr std::uint64_t largest_wal_record = 512 * MiB;
constexpr std::size_t sector_size = 512;

bool is_zero(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == '\0' && bytes.substr(1) == bytes.substr(0, bytes.size() - 1));
}

// etcd's rule: a bad record was torn by a crash if one of the sectors under it was never written.
bool has_blank_sector(std::string_view bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, sector_size - (offset % sector_size));
    if (is_zero(piece)) {
      return true;
    }
    bytes.remove_prefix(piece.size());
    offset += piece.size();
  }
  return false;
}

// Reads a file front to back through one buffer.
class Window {
 public:
  Window(int fd, std::uint64_t size) : fd_(fd), size_(size) {}

  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] std::uint64_t left() const { return size_ - offset_; }

  // `count` is at most left(). The view lasts until the next call.
  Result<std::string_view> next(std::size_t count) {
    if (count > held_.size()) {
      buffer_.resize(std::max({buffer_.size(), count, wal_read_size}));
      held_ = {buffer_.data(), TRY(read_at(fd_, offset_, buffer_))};
      if (count > held_.size()) {
        return fail("it shrank while it was read");
      }
    }
    const std::string_view bytes = held_.substr(0, count);
    held_.remove_prefix(count);
    offset_ += count;
    return bytes;
  }

 private:
  int fd_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
  std::string buffer_;
  std::string_view held_;
};

class WalScan {
 public:
  WalScan(WalScope scope, const EntryVisitor& visit) : scope_(scope), visit_(visit) {}

  WalSummary take() { return std::move(summary_); }

  void note_damage(std::string what) {
    if (summary_.damage.empty()) {
      summary_.damage = std::move(what);
    }
  }

  Result<> read(const WalSegment& segment, bool last) {
    const Fd fd = TRY(open_file(segment.path, O_RDONLY | O_NONBLOCK));
    Window window(fd.get(), TRY(size_of(fd.get(), segment.path)));
    name_ = segment.path.filename();
    if (!seen_entry_ && segment.first_index > 0) {
      summary_.last_index = segment.first_index - 1;
    }
    const bool torn = TRY(read_frames(window));
    if (torn && !last) {
      note_damage(fmt::format("WAL segment {} is cut short at offset {}", name_, frame_offset_));
    }
    summary_.torn = torn && last;
    while (last && scope_ == WalScope::everything && window.left() > 0 && !summary_.stray_bytes) {
      summary_.stray_bytes =
          !is_zero(TRY(window.next(std::min<std::uint64_t>(window.left(), wal_read_size))));
    }
    return {};
  }

 private:
  // Whether the frames end in a torn one.
  Result<bool> read_frames(Window& window) {
    while (window.left() > 0) {
      frame_offset_ = window.offset();
      if (window.left() < sizeof(std::uint64_t)) {
        return true;
      }
      const auto word = load<std::uint64_t>(TRY(window.next(sizeof(std::uint64_t))));
      if (word == 0) {
        return false;
      }
      const std::uint64_t size = word & ((std::uint64_t{1} << wal::padding_shift) - 1);
      const std::uint64_t padding = (word & wal::padded) != 0 ? (word >> wal::padding_shift) & 7U : 0;
      if (size + padding > std::min(window.left(), largest_wal_record)) {
        return true;
      }
      const std::string_view frame = TRY(window.next(size + padding));
      if (!TRY(read_record(frame.substr(0, size)))) {
        if (has_blank_sector(frame, frame_offset_ + sizeof word)) {
          return true;
        }
        note_damage(fmt::format("the record at offset {} of WAL segment {} fails its checksum", frame_offset_,
                                name_));
      }
    }
    return false;
  }

  // Whether it is intact.
  Result<bool> read_record(std::string_view record) {
    std::uint64_t type = 0;
    std::uint32_t crc = 0;
    std::string_view data;
    const bool formed = for_each_stored_field(record, [&](const Field& field) {
      if (field.tag == 1) {
        type = field.number;
      } else if (field.tag == 2) {
        crc = static_cast<std::uint32_t>(field.number);
      } else if (field.tag == 3) {
        data = field.bytes;
      }
    });
    if (!formed) {
      return false;
    }
    // Going on from the stored CRC, not the computed one, keeps the records after a bad one checkable.
    const std::uint32_t before = std::exchange(crc_, crc);
    if (type == wal::crc_record) {
      if (before != 0 && before != crc) {
        note_damage(fmt::format("WAL segment {} does not continue the one before it", name_));
      }
      return true;
    }
    if (crc32c(before, data) != crc) {
      return false;
    }
    return apply(type, data);
  }

  Result<bool> apply(std::uint64_t type, std::string_view data) {
    std::array<std::uint64_t, 4> numbers{};
    std::string_view payload;
    const bool formed = for_each_stored_field(data, [&](const Field& field) {
      if (field.tag < numbers.size()) {
        numbers[field.tag] = field.number;
      } else if (field.tag == 4) {
        payload = field.bytes;
      }
    });
    if (!formed) {
      return false;
    }
    switch (type) {
      case wal::metadata_record:
        summary_.ids = {.member = numbers[1], .cluster = numbers[2]};
        return true;
      case wal::state_record:
        summary_.committed = numbers[3];
        return true;
      case wal::snapshot_record:
        summary_.snapshots.push_back({.index = numbers[1], .term = numbers[2]});
        summary_.last_index = std::max(summary_.last_index, numbers[1]);
        return true;
      case wal::entry_record:
        TRY(add({.position = {.index = numbers[3], .term = numbers[2]},
                 .changes_members = numbers[1] != 0,
                 .data = payload}));
        return true;
      default:
        return false;
    }
  }

  Result<> add(const WalEntry& entry) {
    if (seen_entry_ && entry.position.index > summary_.last_index + 1) {
      note_damage(
          fmt::format("the WAL skips from entry {} to {}", summary_.last_index, entry.position.index));
    }
    seen_entry_ = true;
    summary_.last_index = entry.position.index;
    return visit_ ? visit_(entry) : Result<>{};
  }

  WalScope scope_;
  const EntryVisitor& visit_;
  WalSummary summary_;
  std::string name_;
  std::uint64_t frame_offset_ = 0;
  std::uint32_t crc_ = 0;
  bool seen_entry_ = false;
};

}  // namespace

Result<std::vector<WalSegment>> list_wal(const Path& directory) {
  std::vector<WalSegment> segments;
  const auto paths = TRY(list_directory(directory));
  for (const Path& path : paths) {
    if (const auto numbers = numbers_in_name(path.filename().native(), ".wal")) {
      segments.push_back({directory / path.filename(), numbers->first, numbers->second});
    }
  }
  return segments;
}

Result<WalSummary> scan_wal(const std::vector<WalSegment>& segments, WalScope scope,
                            const EntryVisitor& visit) {
  WalScan scan(scope, visit);
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const WalSegment& segment = segments[index];
    if (index > 0 && segment.sequence != segments[index - 1].sequence + 1) {
      scan.note_damage(fmt::format("the WAL segment before {} is missing", segment.path.filename()));
    }
    const bool last = index + 1 == segments.size();
    if (last || scope == WalScope::everything) {
      TRY(during(segment.path.native(), scan.read(segment, last)));
    }
  }
  return scan.take();
}

}  // namespace etcd_agent::store
