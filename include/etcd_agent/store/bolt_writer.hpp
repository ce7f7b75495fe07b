// Writes a bbolt file bottom-up: leaves as they fill, then the branches above them. Memory stays constant.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/store/bolt_reader.hpp"
#include "etcd_agent/store/file_writer.hpp"

namespace etcd_agent::store {

// The file is not a database until finish() returns, so work only on one that is not in use.
class BoltWriter {
 public:
  static Result<BoltWriter> create(const Path& path, Durability durability);
  // Appends to a database. Its buckets stay where they are unless written again, so the cost follows what
  // changes. bbolt finds the pages of replaced buckets free when it opens the file.
  static Result<BoltWriter> amend(const Path& path, Durability durability);

  // Records come in key order; end_bucket() names those added since the last one.
  Result<> add(std::string_view key, std::string_view value);
  Result<> end_bucket(std::string_view name);
  Result<> put_bucket(std::string_view name, const Records& records);
  Result<> finish();

 private:
  struct Child {
    std::string first_key;
    std::uint64_t page = 0;
  };
  struct Slot {
    std::uint32_t key_size = 0;
    std::uint32_t value_size = 0;
  };

  BoltWriter(FileWriter file, std::uint32_t page_size, Records buckets);
  Result<std::uint64_t> write_page(std::uint16_t flags, std::size_t count, std::string_view elements,
                                   std::string_view data);
  Result<> write_leaf();
  Result<> write_branch(std::size_t level, std::size_t count);
  Result<std::uint64_t> end_tree();

  FileWriter file_;
  std::uint32_t page_size_;
  Records buckets_;
  std::uint32_t element_flags_ = 0;
  std::string last_key_;
  std::vector<Slot> slots_;  // of the leaf being filled
  std::string data_;
  std::vector<std::vector<Child>> levels_;  // pages that have no parent yet, leaves first
};

}  // namespace etcd_agent::store
