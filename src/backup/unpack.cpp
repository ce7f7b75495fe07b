#include "etcd_agent/backup/unpack.hpp"

#include <unistd.h>

#include "space.hpp"

namespace etcd_agent::backup {

Result<ScratchFile> ScratchFile::create(const Path& directory) {
  if (auto unnamed = open_file(directory, O_TMPFILE | O_RDWR)) {
    return ScratchFile(std::move(*unnamed));
  }
  // Not every filesystem has those.
  std::string name = directory / ".scratch-XXXXXX";
  Fd fd(::mkostemp(name.data(), O_CLOEXEC));
  if (!fd || ::unlink(name.c_str()) != 0) {
    return fail_errno("cannot make a temporary file in {}", directory);
  }
  return ScratchFile(std::move(fd));
}

Result<> require_space(const Path& directory, std::uint64_t bytes, std::uint64_t reserve,
                       std::string_view purpose) {
  const DiskSpace disk = TRY(disk_space(directory));
  const std::uint64_t needed = bytes + reserved_bytes(disk, reserve);
  if (disk.free >= needed) {
    return {};
  }
  return std::unexpected(Error{fmt::format("the {} needs {} of space in {}, which has {}. Free some first",
                                           purpose, format_size(needed), directory, format_size(disk.free)),
                               ENOSPC});
}

Result<store::BoltReader> unpack(Source& source, const Full& full, const Path& path,
                                 store::Durability durability, const Workshop& workshop) {
  auto file = TRY(store::FileWriter::create(path, durability));
  Result<> written;
  const auto read = source.read_full(full, [&](std::string_view bytes) {
    written = file.write(bytes);
    workshop.progress("Reading the full snapshot", file.size(), full.raw_bytes);
    return written;
  });
  TRY(written);
  if (!read) {
    return store::damage("{}", read.error().message);
  }
  TRY(file.flush());
  return during(full.name + " is damaged", store::BoltReader::open(path));
}

Result<store::BoltReader> unpack_to_scratch(Source& source, const Full& full, const Workshop& workshop) {
  const auto scratch = TRY(ScratchFile::create(workshop.scratch_dir));
  return unpack(source, full, scratch.path(), store::Durability::scratch, workshop);
}

}  // namespace etcd_agent::backup
