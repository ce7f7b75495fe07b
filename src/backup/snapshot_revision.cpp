// A snapshot being written exists only compressed, so this walks bbolt's tree through a read function.
#include <algorithm>
#include <cstring>

#include "full.hpp"

namespace etcd_agent::backup {
namespace {

class TreeWalk {
 public:
  explicit TreeWalk(const ReadAt& read) : read_(read) {}

  Result<std::int64_t> revision() {
    if (TRY(native<std::uint32_t>(16)) != bbolt_magic) return fail("it is not a bbolt file");
    page_size_ = TRY(native<std::uint32_t>(24));
    const auto root = TRY(native<std::uint64_t>(32)) * page_size_;
    const auto keys = TRY(bucket(root, "key"));
    const auto meta = TRY(bucket(root, "meta"));

    std::int64_t newest = 1;
    if (const auto last = TRY(last_up_to(keys, std::string(max_key_bytes, '\xff')))) {
      newest = std::max(newest, main_revision(last->key));
    }
    // A compaction can remove the newest revision, if that was a deletion.
    for (const std::string name : {"scheduledCompactRev", "finishedCompactRev"}) {
      const auto entry = TRY(last_up_to(meta, name));
      if (entry && entry->key == name)
        newest = std::max(newest, main_revision(TRY(read_(entry->value_at, 8))));
    }
    return newest;
  }

 private:
  static constexpr std::uint32_t bbolt_magic = 0xED0CDAED;
  static constexpr std::uint16_t branch_flag = 1;
  static constexpr std::uint16_t leaf_flag = 2;
  static constexpr std::uint64_t header_bytes = 16;  // of a page, an element and a bucket alike
  static constexpr std::size_t max_key_bytes = 64;   // in the buckets that are read here
  static constexpr int max_depth = 32;

  struct Entry {
    std::string key;
    std::uint64_t value_at = 0;
  };

  static std::int64_t main_revision(std::string_view key) {
    std::uint64_t revision = 0;
    for (const char byte : key.substr(0, 8)) revision = revision << 8U | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(revision);
  }

  template <class T>
  Result<T> native(std::uint64_t offset) {
    T value{};
    std::memcpy(&value, TRY(read_(offset, sizeof value)).data(), sizeof value);
    return value;
  }

  // The offset of the bucket's root page, which a small bucket keeps inside its own value.
  Result<std::uint64_t> bucket(std::uint64_t root, const std::string& name) {
    const auto entry = TRY(last_up_to(root, name));
    if (!entry || entry->key != name) return fail("it has no {} bucket", name);
    const auto page = TRY(native<std::uint64_t>(entry->value_at));
    return page == 0 ? entry->value_at + header_bytes : page * page_size_;
  }

  // The entry with the greatest key that is not above `limit`.
  Result<std::optional<Entry>> last_up_to(std::uint64_t page, const std::string& limit) {
    for (int depth = 0; depth < max_depth; ++depth) {
      const auto flags = TRY(native<std::uint16_t>(page + 8));
      if (flags != branch_flag && flags != leaf_flag)
        return fail("the page at byte {} is not part of a tree", page);
      std::uint64_t element = 0;
      std::optional<Entry> found;
      for (std::uint64_t index = TRY(native<std::uint16_t>(page + 10)); index > 0 && !found; --index) {
        element = page + header_bytes * index;
        const auto fields = element + (flags == leaf_flag ? 4 : 0);
        const auto key_at = element + TRY(native<std::uint32_t>(fields));
        const std::size_t key_size = TRY(native<std::uint32_t>(fields + 4));
        auto key = TRY(read_(key_at, std::min(key_size, max_key_bytes)));
        if (key <= limit) found = Entry{std::move(key), key_at + key_size};
      }
      if (!found || flags == leaf_flag) return found;
      page = TRY(native<std::uint64_t>(element + 8)) * page_size_;
    }
    return fail("its pages form a loop");
  }

  const ReadAt& read_;
  std::uint64_t page_size_ = 0;
};

}  // namespace

Result<std::int64_t> snapshot_revision(const ReadAt& read) { return TreeWalk(read).revision(); }

}  // namespace etcd_agent::backup
