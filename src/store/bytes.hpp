// Fixed-width numbers, positioned reads and protobuf messages, for input that may be anything.
#pragma once

#include <sys/stat.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include "etcd_agent/base/protobuf.hpp"
#include "etcd_agent/store/read_at.hpp"

namespace etcd_agent::store {

static_assert(std::endian::native == std::endian::little, "the WAL's frames are read in host order");

// The caller has checked the bounds.
template <class T>
[[nodiscard]] T load(std::string_view bytes, std::size_t offset = 0) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <class T>
[[nodiscard]] std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

[[nodiscard]] inline std::uint64_t load_big_endian(std::string_view bytes, std::size_t offset = 0) {
  return __builtin_bswap64(load<std::uint64_t>(bytes, offset));
}

[[nodiscard]] inline std::string big_endian(std::uint64_t value) {
  const std::uint64_t swapped = __builtin_bswap64(value);
  return std::string(bytes_of(swapped));
}

inline Result<std::uint64_t> size_of(int fd, const Path& path) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) {
    return fail_errno("cannot examine {}", path);
  }
  if (!S_ISREG(status.st_mode)) {
    return fail("{} is not a regular file", path);
  }
  return static_cast<std::uint64_t>(status.st_size);
}

// Builds a message field by field.
class Message {
 public:
  Message& number(std::uint32_t tag, std::uint64_t value) {
    protozero::pbf_writer(text_).add_uint64(tag, value);
    return *this;
  }
  Message& bytes(std::uint32_t tag, std::string_view value) {
    protozero::pbf_writer(text_).add_bytes(tag, value.data(), value.size());
    return *this;
  }
  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

}  // namespace etcd_agent::store
