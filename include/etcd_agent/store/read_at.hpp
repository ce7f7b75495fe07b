// Reading a file at an offset, which threads may do through one descriptor.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <span>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::store {

// Gives how much there was, which is short only at the end of the file.
inline Result<std::size_t> read_at(int fd, std::uint64_t offset, std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count =
        ::pread(fd, buffer.data() + filled, buffer.size() - filled, static_cast<off_t>(offset + filled));
    if (count == 0) {
      break;
    }
    if (count > 0) {
      filled += static_cast<std::size_t>(count);
    } else if (errno != EINTR) {
      return fail_errno("cannot read at byte {}", offset + filled);
    }
  }
  return filled;
}

}  // namespace etcd_agent::store
