#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

#include "etcd_agent/base/fd.hpp"

namespace etcd_agent {

// A fuzzer's input as a file in memory.
class InputFile {
 public:
  explicit InputFile(std::string_view bytes) : fd_(::memfd_create("input", 0)) {
    if (!write_all(fd_.get(), bytes)) {
      std::abort();
    }
  }

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] Path path() const { return fmt::format("/proc/self/fd/{}", fd_.get()); }

 private:
  Fd fd_;
};

// Reads every byte, so that ASan sees a view that reaches too far.
inline void touch(std::string_view bytes) {
  const volatile std::size_t hash = std::hash<std::string>{}(std::string(bytes));
  static_cast<void>(hash);
}

void fuzz(std::string_view input);

}  // namespace etcd_agent

// NOLINTNEXTLINE(misc-definitions-in-headers): each fuzzer is one file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  etcd_agent::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
