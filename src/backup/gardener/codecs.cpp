#include "codecs.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <optional>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/base/handle.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::backup::gardener {
namespace {

constexpr std::size_t piece_bytes = 128 * KiB;

Result<> for_each_piece(int fd, const ByteSink& sink) {
  std::string buffer(piece_bytes, '\0');
  while (const auto size = TRY(read_some(fd, buffer))) TRY(sink({buffer.data(), size}));
  return {};
}

Result<> inflate_file(int fd, const ByteSink& sink) {
  constexpr int either_header = 32;  // gzip's or zlib's
  z_stream stream{};
  if (::inflateInit2(&stream, MAX_WBITS + either_header) != Z_OK) return fail("zlib has no memory");
  const Handle<z_stream, ::inflateEnd> owner(&stream);

  std::string output(piece_bytes, '\0');
  bool ended = false;
  TRY(for_each_piece(fd, [&](std::string_view input) -> Result<> {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream.avail_in = input.size();
    while (stream.avail_in > 0 || (!ended && stream.avail_out == 0)) {
      if (ended) ::inflateReset(&stream);  // gzip allows several members
      stream.next_out = reinterpret_cast<Bytef*>(output.data());
      stream.avail_out = output.size();
      const int code = ::inflate(&stream, Z_NO_FLUSH);
      if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
        return fail("it does not decompress ({})", stream.msg != nullptr ? stream.msg : "bad data");
      }
      ended = code == Z_STREAM_END;
      TRY(sink({output.data(), output.size() - stream.avail_out}));
    }
    return {};
  }));
  if (!ended) return fail("it is cut short");
  return {};
}

// Go's compress/lzw as Gardener calls it: GIF's variant, with the low bit first and 8-bit literals.
class LzwDecoder {
 public:
  Result<> add(std::string_view input, const ByteSink& sink) {
    for (const unsigned char byte : input) {
      if (ended_) break;
      bits_ |= static_cast<unsigned>(byte) << bit_count_;
      bit_count_ += 8;
      if (bit_count_ < width_) continue;
      const unsigned code = bits_ & ((1U << width_) - 1);
      bits_ >>= width_;
      bit_count_ -= width_;
      if (!take(code)) return fail("it does not decompress (bad LZW code)");
      if (output_.size() >= piece_bytes || ended_) {
        TRY(sink(output_));
        output_.clear();
      }
    }
    return {};
  }

  [[nodiscard]] bool ended() const { return ended_; }

 private:
  static constexpr unsigned clear_code = 256;
  static constexpr unsigned end_code = 257;
  static constexpr unsigned first_width = 9;
  static constexpr unsigned table_size = 4096;

  // A code stands for an earlier code's text and one more byte.
  struct Entry {
    std::uint16_t earlier = 0;
    char last = 0;
  };

  bool take(unsigned code) {
    if (code == clear_code) {
      next_ = end_code + 1;
      width_ = first_width;
      previous_.reset();
      return true;
    }
    ended_ = code == end_code;
    if (ended_) return true;
    if (code > next_ || (code == next_ && !previous_)) return false;

    // The code that is about to be defined is the previous text and its own first byte.
    const char first = expand(code == next_ ? *previous_ : code);
    if (code == next_) output_ += first;
    if (previous_ && next_ < table_size) {
      table_[next_++] = {static_cast<std::uint16_t>(*previous_), first};
      if (next_ == 1U << width_ && next_ < table_size) ++width_;
    }
    previous_ = code;
    return true;
  }

  // Appends the code's text, and gives its first byte.
  char expand(unsigned code) {
    const auto begin = std::ssize(output_);
    for (; code > end_code; code = table_[code].earlier) output_ += table_[code].last;
    output_ += static_cast<char>(code);
    std::reverse(output_.begin() + begin, output_.end());
    return static_cast<char>(code);
  }

  std::array<Entry, table_size> table_{};
  unsigned next_ = end_code + 1;
  unsigned width_ = first_width;
  std::optional<unsigned> previous_;
  unsigned bits_ = 0;
  unsigned bit_count_ = 0;
  bool ended_ = false;
  std::string output_;
};

}  // namespace

Result<> decompress(int fd, Codec codec, const ByteSink& sink) {
  if (codec == Codec::plain) return for_each_piece(fd, sink);
  if (codec != Codec::lzw) return inflate_file(fd, sink);
  LzwDecoder decoder;
  TRY(for_each_piece(fd, [&](std::string_view input) { return decoder.add(input, sink); }));
  if (!decoder.ended()) return fail("it is cut short");
  return {};
}

}  // namespace etcd_agent::backup::gardener
