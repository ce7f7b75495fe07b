// Full snapshots as files that can be read at random.
#pragma once

#include "etcd_agent/backup/plan.hpp"
#include "etcd_agent/store/bolt_reader.hpp"
#include "etcd_agent/store/file_writer.hpp"

namespace etcd_agent::backup {

// A file without a name, so that it goes when this process does, however that ends.
class ScratchFile {
 public:
  static Result<ScratchFile> create(const Path& directory);
  // Good within this process only.
  [[nodiscard]] Path path() const { return fmt::format("/proc/self/fd/{}", fd_.get()); }

 private:
  explicit ScratchFile(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

// Refuses unless `directory` has room for `bytes` and for `reserve` besides. `purpose` is a noun.
Result<> require_space(const Path& directory, std::uint64_t bytes, std::uint64_t reserve,
                       std::string_view purpose);

// If the snapshot is at fault rather than the destination, store::is_damage holds for the error. The file is
// not synced.
Result<store::BoltReader> unpack(Source& source, const Full& full, const Path& path,
                                 store::Durability durability, const Workshop& workshop);
Result<store::BoltReader> unpack_to_scratch(Source& source, const Full& full, const Workshop& workshop);

}  // namespace etcd_agent::backup
