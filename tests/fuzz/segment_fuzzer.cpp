// The input as a segment file, and as the content of a block whose checksums are right.
#include <cstring>

#include "../../src/backup/segment.hpp"
#include "input.hpp"

namespace etcd_agent {
namespace {

constexpr std::size_t timeline_offset = 16;

Result<bool> touch_change(const backup::Change& change) {
  for (const backup::Event& event : change.events) {
    touch(event.item.key);
    touch(event.item.value);
    touch(event.encoded);
  }
  return true;
}

}  // namespace

void fuzz(std::string_view input) {
  // The seeds begin at revision 2, in blocks of one revision or a few.
  for (const std::int64_t last : {2, 3, 5}) {
    std::ignore = backup::decode_changes({.first = 2, .last = last}, input, 0, touch_change);
  }
  if (input.size() < backup::label_bytes) {
    return;
  }
  std::uint64_t timeline = 0;
  std::memcpy(&timeline, input.data() + timeline_offset, sizeof timeline);
  const InputFile file(input);
  backup::BlockReader reader(file.fd(), timeline);
  const backup::Segment segment{.first_revision = 2, .last_revision = 2, .open = true};
  std::ignore = backup::for_each_block(reader, segment, [&](const backup::Block& block) {
    const auto content = reader.unpack(block);
    return content ? backup::decode_changes(block.label, *content, 0, touch_change) : Result<bool>(false);
  });
}

}  // namespace etcd_agent
