// Every repository file is a row of blocks: a label, which zstd skips, and one checksummed zstd frame.
#pragma once

#include <zstd.h>

#include <optional>
#include <vector>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/base/handle.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::backup {

inline constexpr std::size_t label_bytes = 76;
inline constexpr std::uint64_t max_block_bytes = 256 * MiB;

struct Label {
  enum class Kind : std::uint16_t {
    changes = 1,  // revisions `first` to `last`
    full = 2,     // heads a full snapshot at revision `last` and of `raw_bytes`; it has no frame
    pages = 3,    // the snapshot's bytes from offset `first`
  };
  Kind kind = Kind::changes;
  std::uint64_t timeline = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
  WallTime time;
  std::uint64_t stored_bytes = 0;  // of the frame
  std::uint64_t raw_bytes = 0;
  std::uint64_t auth_digest = 0;
};

// 64 bits of SHA-256.
std::uint64_t short_digest(std::string_view bytes);
// What the labels of a file at this path must carry, so that a file from another history is never read.
std::uint64_t timeline_tag(const Path& file);
std::string encode_label(const Label& label);

// The value is zstd's level. Light takes less than half the time, and nearly twice the space.
enum class Effort : std::int8_t { light = -3, usual = 1 };

class Packer {
 public:
  // The label, with its sizes filled in, and the frame. Valid until the next call.
  Result<std::string_view> pack(Label label, std::string_view raw, Effort effort = Effort::usual);

 private:
  Handle<ZSTD_CCtx, ZSTD_freeCCtx> context_;
  std::string packed_;
};

struct Block {
  Label label;
  std::uint64_t offset = 0;

  [[nodiscard]] std::uint64_t end() const { return offset + label_bytes + label.stored_bytes; }
};

// Errors say where in the file, and leave naming it to the caller.
class BlockReader {
 public:
  BlockReader(int fd, std::uint64_t timeline) : fd_(fd), timeline_(timeline) {}

  // Nothing: the file ends here, or in a block that was never completely written.
  [[nodiscard]] Result<std::optional<Block>> block_at(std::uint64_t offset) const;
  // The whole block as stored. Both views are valid until the next call.
  Result<std::string_view> stored(const Block& block);
  Result<std::string_view> unpack(const Block& block);

 private:
  int fd_;
  std::uint64_t timeline_;
  Handle<ZSTD_DCtx, ZSTD_freeDCtx> context_;
  std::string stored_;
  std::string raw_;
};

}  // namespace etcd_agent::backup
