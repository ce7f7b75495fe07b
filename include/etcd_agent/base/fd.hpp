// File descriptors: their owner, and reads and writes that survive a signal.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <span>
#include <string_view>
#include <utility>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/time.hpp"

namespace etcd_agent {

// Owns a descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Always adds O_CLOEXEC.
Result<Fd> open_file(const Path& path, int flags, mode_t mode = 0600);

Result<> write_all(int fd, std::string_view bytes);

// One read; 0 at the end.
Result<std::size_t> read_some(int fd, std::span<char> buffer);

// False if the deadline came first.
bool wait_readable(int fd, Instant deadline);

}  // namespace etcd_agent
