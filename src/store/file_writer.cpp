#include "etcd_agent/store/file_writer.hpp"

#include <unistd.h>

#include "etcd_agent/base/units.hpp"

namespace etcd_agent::store {
namespace {

constexpr std::size_t write_size = 128 * KiB;
constexpr std::uint64_t submit_size = 4 * MiB;

}  // namespace

FileWriter::FileWriter(Fd fd, Path path, std::uint64_t offset, Durability durability)
    : fd_(std::move(fd)),
      path_(std::move(path)),
      durability_(durability),
      written_(offset),
      submitted_(offset) {}

Result<FileWriter> FileWriter::create(const Path& path, Durability durability) {
  return FileWriter(TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC)), path, 0, durability);
}

Result<FileWriter> FileWriter::resume(const Path& path, std::uint64_t offset, Durability durability) {
  Fd fd = TRY(open_file(path, O_WRONLY));
  if (::ftruncate(fd.get(), static_cast<off_t>(offset)) != 0) {
    return fail_errno("cannot truncate {}", path);
  }
  return FileWriter(std::move(fd), path, offset, durability);
}

Result<> FileWriter::put(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0) {
      if (errno == EINTR) {
        continue;
      }
      return fail_errno("cannot write {}", path_);
    }
    bytes.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
  return {};
}

Result<> FileWriter::append(std::string_view bytes) {
  TRY(put(written_, bytes));
  written_ += bytes.size();
  const std::uint64_t whole = written_ / submit_size * submit_size;
  if (durability_ == Durability::durable && whole > submitted_) {
    // Only a head start: errors are reported by the fsync.
    ::sync_file_range(fd_.get(), static_cast<off_t>(submitted_), static_cast<off_t>(whole - submitted_),
                      SYNC_FILE_RANGE_WRITE);
    submitted_ = whole;
  }
  return {};
}

Result<> FileWriter::write(std::string_view bytes) {
  if (bytes.size() >= write_size / 2) {
    TRY(flush());
    return append(bytes);
  }
  buffer_.append(bytes);
  return buffer_.size() >= write_size ? flush() : Result<>{};
}

Result<> FileWriter::overwrite(std::uint64_t offset, std::string_view bytes) {
  TRY(flush());
  return put(offset, bytes);
}

Result<> FileWriter::flush() {
  TRY(append(buffer_));
  buffer_.clear();
  return {};
}

Result<> FileWriter::finish() {
  TRY(flush());
  if (durability_ == Durability::durable && ::fsync(fd_.get()) != 0) {
    return fail_errno("cannot sync {}", path_);
  }
  return {};
}

}  // namespace etcd_agent::store
