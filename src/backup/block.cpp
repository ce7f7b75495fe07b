#include "block.hpp"

#include <openssl/sha.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>

#include "etcd_agent/store/read_at.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::uint32_t skippable_frame_magic = 0x184D2A5E;
constexpr std::uint32_t label_magic = 0x4B424145;  // "EABK"
constexpr std::uint16_t block_format = 1;

void put_little_endian(std::string& out, std::uint64_t value, std::size_t size) {
  for (std::size_t byte = 0; byte < size; ++byte) out += static_cast<char>(value >> (8 * byte));
}

std::uint64_t take_little_endian(std::string_view& in, std::size_t size) {
  std::uint64_t value = 0;
  for (std::size_t byte = 0; byte < size; ++byte) {
    value |= std::uint64_t{static_cast<unsigned char>(in[byte])} << (8 * byte);
  }
  in.remove_prefix(size);
  return value;
}

std::uint64_t label_crc(std::string_view label) {
  return ::crc32(0, reinterpret_cast<const Bytef*>(label.data()), label_bytes - 4);
}

Result<Label> decode_label(std::string_view in) {
  const auto crc = label_crc(in);
  auto stored_crc = in.substr(label_bytes - 4);
  const auto frame_magic = take_little_endian(in, 4);
  in.remove_prefix(4);
  if (frame_magic != skippable_frame_magic || take_little_endian(in, 4) != label_magic ||
      take_little_endian(stored_crc, 4) != crc) {
    return fail("a bad label");
  }
  if (const auto format = take_little_endian(in, 2); format != block_format) {
    return fail_with(ENOTSUP, "format {}, which needs a later release of etcd-agent", format);
  }
  const auto word = [&] { return take_little_endian(in, 8); };
  return Label{.kind = static_cast<Label::Kind>(take_little_endian(in, 2)),
               .timeline = word(),
               .first = static_cast<std::int64_t>(word()),
               .last = static_cast<std::int64_t>(word()),
               .time = WallTime(Duration(static_cast<std::int64_t>(word()))),
               .stored_bytes = word(),
               .raw_bytes = word(),
               .auth_digest = word()};
}

}  // namespace

std::uint64_t short_digest(std::string_view bytes) {
  // The one-shot SHA256() would load OpenSSL's providers, which costs an idle daemon megabytes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &context);
#pragma GCC diagnostic pop
  std::string_view text(reinterpret_cast<const char*>(digest.data()), digest.size());
  return take_little_endian(text, 8);
}

std::uint64_t timeline_tag(const Path& file) { return short_digest(file.parent_path().filename().native()); }

std::string encode_label(const Label& label) {
  std::string out;
  put_little_endian(out, skippable_frame_magic, 4);
  put_little_endian(out, label_bytes - 8, 4);
  put_little_endian(out, label_magic, 4);
  put_little_endian(out, block_format, 2);
  put_little_endian(out, static_cast<std::uint16_t>(label.kind), 2);
  for (const std::uint64_t word :
       {label.timeline, static_cast<std::uint64_t>(label.first), static_cast<std::uint64_t>(label.last),
        static_cast<std::uint64_t>(label.time.time_since_epoch().count()), label.stored_bytes,
        label.raw_bytes, label.auth_digest}) {
    put_little_endian(out, word, 8);
  }
  put_little_endian(out, label_crc(out), 4);
  return out;
}

Result<std::string_view> Packer::pack(Label label, std::string_view raw, Effort effort) {
  if (!context_) {
    context_.reset(ZSTD_createCCtx());
    if (!context_) return fail("no memory to compress");
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, static_cast<int>(effort));
  const auto bound = ZSTD_compressBound(raw.size());
  if (packed_.size() < label_bytes + bound) packed_.resize(label_bytes + bound);
  const auto size =
      ZSTD_compress2(context_.get(), packed_.data() + label_bytes, bound, raw.data(), raw.size());
  if (ZSTD_isError(size) != 0) return fail("cannot compress: {}", ZSTD_getErrorName(size));
  label.stored_bytes = size;
  label.raw_bytes = raw.size();
  packed_.replace(0, label_bytes, encode_label(label));
  return std::string_view(packed_).substr(0, label_bytes + size);
}

Result<std::optional<Block>> BlockReader::block_at(std::uint64_t offset) const {
  std::array<char, label_bytes> bytes{};
  // After a power cut a file can end in zeros.
  if (TRY(store::read_at(fd_, offset, bytes)) < label_bytes || bytes == decltype(bytes){})
    return std::nullopt;
  const auto label =
      TRY(during(fmt::format("at byte {}", offset), decode_label({bytes.data(), bytes.size()})));
  if (label.timeline != timeline_) return fail("it belongs to another timeline");
  if (label.stored_bytes > ZSTD_compressBound(max_block_bytes))
    return fail("at byte {}: an oversized block", offset);
  const Block block{label, offset};
  struct stat file{};
  if (::fstat(fd_, &file) != 0) return fail_errno("cannot read its size");
  if (block.end() > static_cast<std::uint64_t>(file.st_size)) return std::nullopt;
  return block;
}

Result<std::string_view> BlockReader::stored(const Block& block) {
  const auto size = block.end() - block.offset;
  if (stored_.size() < size) stored_.resize(size);
  if (TRY(store::read_at(fd_, block.offset, {stored_.data(), size})) < size) {
    return fail("it ends inside the block at byte {}", block.offset);
  }
  return std::string_view(stored_).substr(0, size);
}

Result<std::string_view> BlockReader::unpack(const Block& block) {
  const auto frame = TRY(stored(block)).substr(label_bytes);
  const auto size = block.label.raw_bytes;
  if (size > max_block_bytes || ZSTD_getFrameContentSize(frame.data(), frame.size()) != size) {
    return fail("at byte {}: a block of the wrong size", block.offset);
  }
  if (!context_) context_.reset(ZSTD_createDCtx());
  if (!context_) return fail("no memory to decompress");
  if (raw_.size() < size) raw_.resize(size);
  const auto got = ZSTD_decompressDCtx(context_.get(), raw_.data(), size, frame.data(), frame.size());
  if (got != size) return fail("at byte {}: {}", block.offset, ZSTD_getErrorName(got));
  return std::string_view(raw_).substr(0, size);
}

}  // namespace etcd_agent::backup
