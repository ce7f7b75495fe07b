// Writing the large files of a data directory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "etcd_agent/base/fd.hpp"

namespace etcd_agent::store {

enum class Durability : std::uint8_t { durable, scratch };

// Writes a large file front to back. A durable one goes to the disk while it is still being made, so the
// final fsync has little left to wait for.
class FileWriter {
 public:
  // Starts an empty file.
  static Result<FileWriter> create(const Path& path, Durability durability);
  // Keeps the first `offset` bytes of a file.
  static Result<FileWriter> resume(const Path& path, std::uint64_t offset, Durability durability);

  Result<> write(std::string_view bytes);
  Result<> overwrite(std::uint64_t offset, std::string_view bytes);
  // Hands everything to the kernel.
  Result<> flush();
  // Also waits for the disk, unless the file is scratch.
  Result<> finish();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] std::uint64_t size() const { return written_ + buffer_.size(); }

 private:
  FileWriter(Fd fd, Path path, std::uint64_t offset, Durability durability);
  Result<> put(std::uint64_t offset, std::string_view bytes);
  Result<> append(std::string_view bytes);

  Fd fd_;
  Path path_;
  Durability durability_;
  std::string buffer_;
  std::uint64_t written_;
  std::uint64_t submitted_;
};

}  // namespace etcd_agent::store
