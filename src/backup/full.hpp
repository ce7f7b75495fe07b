// Full snapshots: a heading label, then the snapshot in blocks of a fixed size, so that `zstd -d` gives
// the file that `etcdctl snapshot save` writes.
#pragma once

#include <openssl/evp.h>

#include <array>
#include <future>

#include "block.hpp"
#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/base/files.hpp"

namespace etcd_agent::backup {

// Checks the SHA-256 that ends etcd's snapshot stream.
class SnapshotHash {
 public:
  SnapshotHash();
  void add(std::string_view bytes);
  Result<> check();

 private:
  Handle<EVP_MD_CTX, EVP_MD_CTX_free> context_;
  std::string tail_;  // the last bytes seen, which may be the hash itself
  std::uint64_t size_ = 0;
};

// Hashes on the caller's thread while other threads compress. Nothing has a name until finish() succeeds.
class FullWriter {
 public:
  // `reserve`: bytes that must stay free on the disk.
  FullWriter(AtomicFile file, Path timeline, Time time, std::uint64_t reserve);

  Result<> add(std::string_view bytes);
  // A snapshot below `least_revision` is of another history than the timeline's.
  Result<Full> finish(std::uint64_t auth_digest, std::int64_t least_revision);

 private:
  struct Slot {
    std::string raw;
    Packer packer;
    std::future<Result<std::string_view>> packed;  // last, so that it is waited for first
  };

  Result<> hand_over();
  Result<> write_out(Slot& slot);
  Result<std::int64_t> find_revision();

  AtomicFile file_;
  Path timeline_;
  Label label_;
  std::uint64_t reserve_;
  SnapshotHash hash_;
  std::array<Slot, 4> slots_;
  std::size_t handed_over_ = 0;
  std::uint64_t raw_bytes_ = 0;
  std::uint64_t stored_bytes_ = label_bytes;
  std::vector<std::uint64_t> block_offsets_;
};

Result<Label> read_full_label(const Path& directory, const Full& full);
Result<> stream_full(const Path& directory, const Full& full, const ByteSink& sink);

// The revision that etcd would have if it started from this bbolt file. Reads a few pages only.
using ReadAt = std::function<Result<std::string>(std::uint64_t offset, std::size_t size)>;
Result<std::int64_t> snapshot_revision(const ReadAt& read);

}  // namespace etcd_agent::backup
