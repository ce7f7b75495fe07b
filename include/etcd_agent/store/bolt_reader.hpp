// Reads a bbolt file a page at a time, without mapping it, so that no damage can end the process.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "etcd_agent/base/fd.hpp"
#include "etcd_agent/store/damage.hpp"

namespace etcd_agent::store {

// A small bucket, held whole.
using Records = std::map<std::string, std::string, std::less<>>;
// The views last as long as the visit.
using RecordVisitor = std::function<Result<>(std::string_view key, std::string_view value)>;

// A bucket that does not exist reads as empty. Bad content gives an error for which is_damage() holds.
class BoltReader {
 public:
  static Result<BoltReader> open(const Path& path);

  // Each top-level bucket's name, and the header that leads to its records.
  [[nodiscard]] const Records& buckets() const { return buckets_; }
  // In key order.
  Result<> for_each(std::string_view bucket, const RecordVisitor& visit) const;
  [[nodiscard]] Result<Records> read_all(std::string_view bucket) const;
  [[nodiscard]] Result<std::optional<std::string>> last_key(std::string_view bucket) const;

  using BucketVisitor =
      std::function<Result<>(std::string_view bucket, std::string_view key, std::string_view value)>;
  // Visits every record of the file, and also checks that no page is used twice.
  Result<> check(const BucketVisitor& visit) const;

  [[nodiscard]] std::uint32_t page_size() const { return page_size_; }
  // Up to the high-water mark.
  [[nodiscard]] std::uint64_t used_bytes() const { return pages_ * page_size_; }
  [[nodiscard]] std::uint64_t file_bytes() const { return file_bytes_; }

  // One is enough to open it.
  [[nodiscard]] bool lost_a_meta_page() const { return meta_pages_ < 2; }

 private:
  class Walk;
  BoltReader() = default;
  Result<> read_meta();

  Fd fd_;
  std::uint64_t file_bytes_ = 0;
  std::uint32_t page_size_ = 0;
  std::uint64_t pages_ = 0;
  std::uint64_t root_ = 0;
  int meta_pages_ = 0;
  Records buckets_;
};

}  // namespace etcd_agent::store
