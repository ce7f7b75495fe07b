#include "etcd_agent/store/bolt_writer.hpp"

#include "bolt_format.hpp"

namespace etcd_agent::store {
namespace {

constexpr std::uint32_t new_page_size = 4096;
// bbolt panics on a branch with one child, so this many are always left over for the last one.
constexpr std::size_t fewest_children = 2;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

BoltWriter::BoltWriter(FileWriter file, std::uint32_t page_size, Records buckets)
    : file_(std::move(file)), page_size_(page_size), buckets_(std::move(buckets)), levels_(1) {}

Result<BoltWriter> BoltWriter::create(const Path& path, Durability durability) {
  FileWriter file = TRY(FileWriter::create(path, durability));
  TRY(file.write(std::string(bolt::first_data_page * new_page_size, '\0')));
  return BoltWriter(std::move(file), new_page_size, {});
}

Result<BoltWriter> BoltWriter::amend(const Path& path, Durability durability) {
  const BoltReader old = TRY(BoltReader::open(path));
  return BoltWriter(TRY(FileWriter::resume(path, old.used_bytes(), durability)), old.page_size(),
                    old.buckets());
}

Result<std::uint64_t> BoltWriter::write_page(std::uint16_t flags, std::size_t count,
                                             std::string_view elements, std::string_view data) {
  const std::size_t used = sizeof(bolt::PageHeader) + elements.size() + data.size();
  const std::size_t size = round_up(used, page_size_);
  const bolt::PageHeader header{.id = file_.size() / page_size_,
                                .flags = flags,
                                .count = static_cast<std::uint16_t>(count),
                                .overflow = static_cast<std::uint32_t>((size / page_size_) - 1)};
  TRY(file_.write(bytes_of(header)));
  TRY(file_.write(elements));
  TRY(file_.write(data));
  TRY(file_.write(std::string(size - used, '\0')));
  return header.id;
}

Result<> BoltWriter::write_leaf() {
  std::string elements;
  std::size_t position = slots_.size() * bolt::element_size;
  for (const Slot& slot : slots_) {
    const bolt::LeafElement element{element_flags_, static_cast<std::uint32_t>(position - elements.size()),
                                    slot.key_size, slot.value_size};
    elements += bytes_of(element);
    position += std::size_t{slot.key_size} + slot.value_size;
  }
  const std::uint64_t page = TRY(write_page(bolt::leaf_page, slots_.size(), elements, data_));
  levels_[0].push_back({data_.substr(0, slots_.empty() ? 0 : slots_[0].key_size), page});
  slots_.clear();
  data_.clear();

  for (std::size_t level = 0; level < levels_.size(); ++level) {
    std::size_t size = sizeof(bolt::PageHeader);
    for (const Child& child : levels_[level]) {
      size += bolt::element_size + child.first_key.size();
    }
    if (size <= page_size_ || levels_[level].size() < 2 * fewest_children) {
      break;
    }
    TRY(write_branch(level, levels_[level].size() - fewest_children));
  }
  return {};
}

// Gives a parent to the first `count` pages of a level.
Result<> BoltWriter::write_branch(std::size_t level, std::size_t count) {
  levels_.resize(std::max(levels_.size(), level + 2));
  std::vector<Child>& children = levels_[level];
  std::string elements;
  std::string keys;
  for (const Child& child : std::span(children).first(count)) {
    const std::size_t position = (count * bolt::element_size) - elements.size() + keys.size();
    const bolt::BranchElement element{static_cast<std::uint32_t>(position),
                                      static_cast<std::uint32_t>(child.first_key.size()), child.page};
    elements += bytes_of(element);
    keys += child.first_key;
  }
  const std::uint64_t page = TRY(write_page(bolt::branch_page, count, elements, keys));
  levels_[level + 1].push_back({children[0].first_key, page});
  children.erase(children.begin(), children.begin() + static_cast<std::ptrdiff_t>(count));
  return {};
}

Result<> BoltWriter::add(std::string_view key, std::string_view value) {
  if (key <= last_key_) {
    return fail("records for a database came out of order");
  }
  // A leaf runs on into more pages until at most an eighth of it is padding. With values of a few KiB, a
  // leaf for each would waste a third of the file.
  const std::size_t used = sizeof(bolt::PageHeader) + (slots_.size() * bolt::element_size) + data_.size();
  const std::size_t spare = round_up(used, page_size_) - used;
  if (!slots_.empty() && bolt::element_size + key.size() + value.size() > spare && spare <= used / 8) {
    TRY(write_leaf());
  }
  last_key_ = key;
  slots_.push_back({static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(value.size())});
  data_.append(key).append(value);
  return {};
}

Result<std::uint64_t> BoltWriter::end_tree() {
  TRY(write_leaf());
  for (std::size_t level = 0; level + 1 < levels_.size() || levels_[level].size() > 1; ++level) {
    TRY(write_branch(level, levels_[level].size()));
  }
  const std::uint64_t root = levels_.back()[0].page;
  levels_.assign(1, {});
  last_key_.clear();
  return root;
}

Result<> BoltWriter::end_bucket(std::string_view name) {
  const bolt::BucketHeader header{.root = TRY(end_tree()), .sequence = 0};
  buckets_[std::string(name)] = bytes_of(header);
  return {};
}

Result<> BoltWriter::put_bucket(std::string_view name, const Records& records) {
  for (const auto& [key, value] : records) {
    TRY(add(key, value));
  }
  return end_bucket(name);
}

Result<> BoltWriter::finish() {
  element_flags_ = bolt::bucket_element;
  for (const auto& [name, header] : buckets_) {
    TRY(add(name, header));
  }
  const std::uint64_t root = TRY(end_tree());
  for (std::uint64_t id = 0; id < bolt::first_data_page; ++id) {
    const bolt::PageHeader header{.id = id, .flags = bolt::meta_page};
    // bbolt writes transaction N to meta page N % 2.
    bolt::Meta meta{.magic = bolt::magic,
                    .version = bolt::format_version,
                    .page_size = page_size_,
                    .root = {.root = root},
                    .freelist = bolt::no_freelist,
                    .pages = file_.size() / page_size_,
                    .transaction = id + 2};
    meta.checksum = bolt::checksum_of(meta);
    TRY(file_.overwrite(id * page_size_, std::string(bytes_of(header)).append(bytes_of(meta))));
  }
  return file_.finish();
}

}  // namespace etcd_agent::store
