#include "full.hpp"

#include <unistd.h>

#include "names.hpp"
#include "space.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::size_t page_block_bytes = MiB;
constexpr std::size_t trailer_bytes = 32;
constexpr std::size_t blocks_per_space_check = 4;

Result<Label> checked_heading(const BlockReader& reader, const Full& full) {
  const auto heading = TRY(reader.block_at(0));
  if (!heading || heading->label.kind != Label::Kind::full)
    return fail("it does not begin as a full snapshot does");
  if (heading->label.last != full.revision) {
    return fail("it holds revision {}, not the one in its name", heading->label.last);
  }
  return heading->label;
}

// The next blocks are decompressed on other threads while the sink works. A sink's error goes to `taken`.
Result<> stream_blocks(int fd, const Full& full, const ByteSink& sink, Result<>& taken) {
  struct Slot {
    BlockReader reader;
    std::future<Result<std::string_view>> raw;
  };
  const BlockReader labels(fd, timeline_tag(full.name));
  const auto heading = TRY(checked_heading(labels, full));
  const auto make_slot = [&] { return Slot{BlockReader(fd, heading.timeline), {}}; };
  std::array slots{make_slot(), make_slot(), make_slot()};
  std::uint64_t offset = label_bytes;
  std::uint64_t asked = 0;
  std::uint64_t given = 0;
  for (std::size_t turn = 0; given < heading.raw_bytes; ++turn) {
    auto& slot = slots.at(turn % slots.size());
    if (slot.raw.valid()) {
      const auto raw = TRY(slot.raw.get());
      given += raw.size();
      taken = sink(raw);
      if (!taken) return {};
    }
    if (asked == heading.raw_bytes) continue;
    const auto block = TRY(labels.block_at(offset));
    if (!block) return fail("it ends after {} of {} bytes", asked, heading.raw_bytes);
    const auto& label = block->label;
    if (label.kind != Label::Kind::pages || label.time != heading.time ||
        std::cmp_not_equal(label.first, asked) ||
        label.raw_bytes != std::min<std::uint64_t>(page_block_bytes, heading.raw_bytes - asked)) {
      return fail("at byte {}: a block that is out of place", offset);
    }
    slot.raw = std::async([&slot, next = *block] { return slot.reader.unpack(next); });
    asked += label.raw_bytes;
    offset = block->end();
  }
  return {};
}

}  // namespace

SnapshotHash::SnapshotHash() : context_(EVP_MD_CTX_new()) {
  EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr);
}

void SnapshotHash::add(std::string_view bytes) {
  size_ += bytes.size();
  if (bytes.size() > trailer_bytes) {
    EVP_DigestUpdate(context_.get(), tail_.data(), tail_.size());
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size() - trailer_bytes);
    tail_ = bytes.substr(bytes.size() - trailer_bytes);
    return;
  }
  tail_ += bytes;
  const auto excess = tail_.size() - std::min(tail_.size(), trailer_bytes);
  EVP_DigestUpdate(context_.get(), tail_.data(), excess);
  tail_.erase(0, excess);
}

Result<> SnapshotHash::check() {
  std::string digest(trailer_bytes, '\0');
  if (EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) != 1) {
    return fail("OpenSSL cannot compute SHA-256");
  }
  if (size_ <= trailer_bytes || digest != tail_) return fail("the snapshot does not match its SHA-256");
  return {};
}

FullWriter::FullWriter(AtomicFile file, Path timeline, Time time, std::uint64_t reserve)
    : file_(std::move(file)),
      timeline_(std::move(timeline)),
      label_{.kind = Label::Kind::pages, .timeline = timeline_tag(timeline_ / "full"), .time = time},
      reserve_(reserve) {}

Result<> FullWriter::add(std::string_view bytes) {
  hash_.add(bytes);
  while (!bytes.empty()) {
    auto& raw = slots_.at(handed_over_ % slots_.size()).raw;
    const auto piece = bytes.substr(0, page_block_bytes - raw.size());
    raw.reserve(page_block_bytes);
    raw += piece;
    bytes.remove_prefix(piece.size());
    if (raw.size() == page_block_bytes) TRY(hand_over());
  }
  return {};
}

// Starts compressing the slot that was being filled, and empties the next.
Result<> FullWriter::hand_over() {
  auto& slot = slots_.at(handed_over_++ % slots_.size());
  if (!slot.raw.empty()) {
    label_.first = static_cast<std::int64_t>(raw_bytes_);
    raw_bytes_ += slot.raw.size();
    slot.packed = std::async([&slot, label = label_] { return slot.packer.pack(label, slot.raw); });
  }
  return write_out(slots_.at(handed_over_ % slots_.size()));
}

Result<> FullWriter::write_out(Slot& slot) {
  if (!slot.packed.valid()) return {};
  const auto block = TRY(slot.packed.get());
  slot.raw.clear();
  if (block_offsets_.empty()) TRY(file_.write(std::string(label_bytes, '\0')));  // the heading comes last
  if (block_offsets_.size() % blocks_per_space_check == 0) {
    TRY(check_free_space(timeline_, reserve_));
    // Starting the write-back early keeps the final flush from stalling other writers to this disk.
    ::sync_file_range(file_.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  TRY(file_.write(block));
  block_offsets_.push_back(stored_bytes_);
  stored_bytes_ += block.size();
  return {};
}

// etcd before 3.6 does not say which revision a snapshot holds, and it may be above any read beforehand.
Result<std::int64_t> FullWriter::find_revision() {
  BlockReader reader(file_.fd(), label_.timeline);
  std::size_t cached_index = block_offsets_.size();
  std::string_view cached;
  return snapshot_revision([&](std::uint64_t offset, std::size_t size) -> Result<std::string> {
    if (offset > raw_bytes_ || size > raw_bytes_ - offset) return fail("it refers to a page beyond its end");
    std::string bytes;
    while (bytes.size() < size) {
      const auto at = offset + bytes.size();
      if (cached_index != at / page_block_bytes) {
        cached_index = at / page_block_bytes;
        const auto block = TRY(reader.block_at(block_offsets_.at(cached_index)));
        if (!block) return fail("it cannot be read back");
        cached = TRY(reader.unpack(*block));
      }
      bytes += cached.substr(at % page_block_bytes, size - bytes.size());
    }
    return bytes;
  });
}

Result<Full> FullWriter::finish(std::uint64_t auth_digest, std::int64_t least_revision) {
  for (std::size_t turn = 0; turn < slots_.size(); ++turn) TRY(hand_over());
  TRY(hash_.check());
  Full full{.revision = TRY(during("etcd's snapshot is damaged", find_revision())),
            .time = label_.time,
            .stored_bytes = stored_bytes_,
            .raw_bytes = raw_bytes_};
  if (full.revision < least_revision) {
    return fail("etcd's snapshot holds revision {}, though etcd had reached {}", full.revision,
                least_revision);
  }
  const auto heading = encode_label({.kind = Label::Kind::full,
                                     .timeline = label_.timeline,
                                     .last = full.revision,
                                     .time = full.time,
                                     .raw_bytes = raw_bytes_,
                                     .auth_digest = auth_digest});
  if (::lseek(file_.fd(), 0, SEEK_SET) != 0) return fail_errno("cannot finish the snapshot in {}", timeline_);
  TRY(file_.write(heading));
  TRY(file_.commit_as(timeline_ / full_file_name(full)));
  full.name = timeline_.filename() / full_file_name(full);
  return full;
}

Result<Label> read_full_label(const Path& directory, const Full& full) {
  const Fd file = TRY(open_file(directory / full.name, O_RDONLY | O_NONBLOCK));
  return during(full.name + " is damaged",
                checked_heading(BlockReader(file.get(), timeline_tag(full.name)), full));
}

Result<> stream_full(const Path& directory, const Full& full, const ByteSink& sink) {
  const Fd file = TRY(open_file(directory / full.name, O_RDONLY | O_NONBLOCK));
  Result<> taken;
  TRY(during(full.name + " is damaged", stream_blocks(file.get(), full, sink, taken)));
  return taken;
}

}  // namespace etcd_agent::backup
