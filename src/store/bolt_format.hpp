// bbolt's layout on disk, which is in host byte order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "bytes.hpp"

namespace etcd_agent::store::bolt {

inline constexpr std::uint32_t magic = 0xED0CDAED;
inline constexpr std::uint32_t format_version = 2;
inline constexpr std::uint64_t no_freelist = ~std::uint64_t{0};
inline constexpr std::uint64_t first_data_page = 2;

inline constexpr std::uint16_t branch_page = 0x01;
inline constexpr std::uint16_t leaf_page = 0x02;
inline constexpr std::uint16_t meta_page = 0x04;
inline constexpr std::uint32_t bucket_element = 0x01;

struct PageHeader {
  std::uint64_t id;
  std::uint16_t flags;
  std::uint16_t count;
  std::uint32_t overflow;  // how many more pages it fills
};

// `position` counts from the element itself.
struct BranchElement {
  std::uint32_t position;
  std::uint32_t key_size;
  std::uint64_t child;
};

struct LeafElement {
  std::uint32_t flags;
  std::uint32_t position;
  std::uint32_t key_size;
  std::uint32_t value_size;
};

inline constexpr std::size_t element_size = sizeof(LeafElement);

struct BucketHeader {
  std::uint64_t root;  // 0: its one page follows this header
  std::uint64_t sequence;
};

struct Meta {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint32_t page_size;
  std::uint32_t flags;
  BucketHeader root;
  std::uint64_t freelist;
  std::uint64_t pages;
  std::uint64_t transaction;
  std::uint64_t checksum;
};

// FNV-1a
[[nodiscard]] inline std::uint64_t checksum_of(const Meta& meta) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes_of(meta).substr(0, offsetof(Meta, checksum))) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  }
  return hash;
}

}  // namespace etcd_agent::store::bolt
