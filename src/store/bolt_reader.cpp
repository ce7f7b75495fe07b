#include "etcd_agent/store/bolt_reader.hpp"

#include <array>
#include <vector>

#include "bolt_format.hpp"
#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::store {
namespace {

constexpr std::uint32_t smallest_page = 512;
constexpr std::uint32_t largest_page = 64 * KiB;
constexpr std::size_t deepest_tree = 32;
// A leaf can hold four values, each as large as etcd's largest request.
constexpr std::uint64_t largest_leaf = 512 * MiB;
constexpr std::uint64_t largest_branch = 4 * MiB;

struct Element {
  std::string_view key;
  std::string_view value;
  std::uint64_t child = 0;
  bool bucket = false;
};

// A branch or a leaf whose header has been checked.
class Node {
 public:
  static Result<Node> of(std::string_view bytes, std::uint64_t id) {
    if (bytes.size() < sizeof(bolt::PageHeader)) {
      return damage("a bucket's own page is cut short");
    }
    const auto header = load<bolt::PageHeader>(bytes);
    if (header.flags != bolt::leaf_page && header.flags != bolt::branch_page) {
      return damage("page {} is neither a branch nor a leaf", id);
    }
    if (sizeof header + (header.count * bolt::element_size) > bytes.size() ||
        (header.flags == bolt::branch_page && header.count == 0)) {
      return damage("page {} has an impossible number of elements", id);
    }
    return Node(bytes, id, header);
  }

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] bool is_leaf() const { return header_.flags == bolt::leaf_page; }
  [[nodiscard]] std::size_t count() const { return header_.count; }

  [[nodiscard]] Result<Element> at(std::size_t index) const {
    const std::string_view rest = bytes_.substr(sizeof header_ + (index * bolt::element_size));
    if (is_leaf()) {
      const auto leaf = load<bolt::LeafElement>(rest);
      const std::uint64_t value_at = std::uint64_t{leaf.position} + leaf.key_size;
      if (leaf.key_size != 0 && value_at + leaf.value_size <= rest.size()) {
        return Element{.key = rest.substr(leaf.position, leaf.key_size),
                       .value = rest.substr(value_at, leaf.value_size),
                       .bucket = (leaf.flags & bolt::bucket_element) != 0};
      }
    } else {
      const auto branch = load<bolt::BranchElement>(rest);
      if (branch.key_size != 0 && std::uint64_t{branch.position} + branch.key_size <= rest.size()) {
        return Element{.key = rest.substr(branch.position, branch.key_size), .child = branch.child};
      }
    }
    return damage("element {} of page {} lies outside the page", index, id_);
  }

 private:
  Node(std::string_view bytes, std::uint64_t id, bolt::PageHeader header)
      : bytes_(bytes), id_(id), header_(header) {}

  std::string_view bytes_;
  std::uint64_t id_;
  bolt::PageHeader header_;
};

Result<std::optional<bolt::Meta>> meta_at(int fd, std::uint64_t offset) {
  std::array<char, sizeof(bolt::Meta)> bytes{};
  if (TRY(read_at(fd, offset + sizeof(bolt::PageHeader), bytes)) != bytes.size()) {
    return std::nullopt;
  }
  const auto meta = std::bit_cast<bolt::Meta>(bytes);
  const bool valid = meta.magic == bolt::magic && meta.version == bolt::format_version &&
                     meta.checksum == bolt::checksum_of(meta) && std::has_single_bit(meta.page_size) &&
                     meta.page_size >= smallest_page && meta.page_size <= largest_page &&
                     meta.pages < (std::uint64_t{1} << 40U);
  return valid ? std::optional(meta) : std::nullopt;
}

}  // namespace

// One pass over some of the file's trees. It takes each page at most once, so that cycles end.
class BoltReader::Walk {
 public:
  using Visit = std::function<Result<>(const Element&)>;

  explicit Walk(const BoltReader& file)
      : file_(file), taken_(std::min(file.pages_, file.file_bytes_ / file.page_size_)) {}

  Result<> tree(std::uint64_t root, const Visit& visit) {
    return below(TRY(read(root, 0)), 0, {}, {}, visit);
  }

  Result<> bucket(std::string_view header, const RecordVisitor& visit) {
    return below(TRY(top_of(header)), 0, {}, {}, [&](const Element& element) -> Result<> {
      if (element.bucket) {
        return damage("a record is marked as a nested bucket, which etcd never makes");
      }
      return visit(element.key, element.value);
    });
  }

  Result<std::optional<std::string>> last_key(std::string_view header) {
    Node node = TRY(top_of(header));
    while (node.count() != 0) {
      const Element last = TRY(node.at(node.count() - 1));
      if (node.is_leaf()) {
        return std::string(last.key);
      }
      node = TRY(read(last.child, 0));
    }
    return std::nullopt;
  }

 private:
  Result<Node> top_of(std::string_view header) {
    const std::uint64_t root = load<bolt::BucketHeader>(header).root;
    return root == 0 ? Node::of(header.substr(sizeof(bolt::BucketHeader)), 0) : read(root, 0);
  }

  Result<> take(std::uint64_t id) {
    if (id < bolt::first_data_page || id >= file_.pages_) {
      return damage("page {} is referred to, but is not among the {} pages of the database", id,
                    file_.pages_);
    }
    if (id >= taken_.size()) {
      return damage("the file is cut short: page {} is missing", id);
    }
    if (taken_[id]) {
      return damage("page {} is used twice", id);
    }
    taken_[id] = true;
    return {};
  }

  Result<> fill(std::uint64_t offset, std::span<char> bytes) const {
    if (TRY(read_at(file_.fd_.get(), offset, bytes)) != bytes.size()) {
      return damage("the file is cut short");
    }
    return {};
  }

  // The node lasts until the next read at that depth.
  Result<Node> read(std::uint64_t id, std::size_t depth) {
    if (depth >= buffers_.size()) {
      return damage("the tree is deeper than {} levels", deepest_tree);
    }
    TRY(take(id));
    const std::size_t page_size = file_.page_size_;
    std::string& buffer = buffers_[depth];
    buffer.resize(std::max(buffer.size(), page_size));
    TRY(fill(id * page_size, {buffer.data(), page_size}));
    const auto header = load<bolt::PageHeader>(buffer);
    if (header.id != id) {
      return damage("page {} calls itself page {}", id, header.id);
    }
    const std::uint64_t size = (std::uint64_t{header.overflow} + 1) * page_size;
    if (size > (header.flags == bolt::leaf_page ? largest_leaf : largest_branch)) {
      return damage("page {} claims to be {} long", id, format_size(size));
    }
    for (std::uint64_t more = 1; more <= header.overflow; ++more) {
      TRY(take(id + more));
    }
    buffer.resize(std::max<std::size_t>(buffer.size(), size));
    TRY(fill((id + 1) * page_size, {buffer.data() + page_size, size - page_size}));
    return Node::of({buffer.data(), size}, id);
  }

  // Keys must rise and lie in [least, limit), or etcd's searches would miss them. An empty limit is none.
  Result<> below(const Node& node, std::size_t depth, std::string_view least, std::string_view limit,
                 const Visit& visit) {
    std::string_view previous;
    for (std::size_t index = 0; index < node.count(); ++index) {
      const Element element = TRY(node.at(index));
      if (element.key <= previous || element.key < least || (!limit.empty() && element.key >= limit)) {
        return damage("the keys of page {} are out of order", node.id());
      }
      previous = element.key;
      if (node.is_leaf()) {
        TRY(visit(element));
      } else {
        const std::string_view next = index + 1 < node.count() ? TRY(node.at(index + 1)).key : limit;
        TRY(below(TRY(read(element.child, depth + 1)), depth + 1, element.key, next, visit));
      }
    }
    return {};
  }

  const BoltReader& file_;
  std::vector<bool> taken_;
  std::array<std::string, deepest_tree> buffers_;
};

Result<> BoltReader::read_meta() {
  auto newest = TRY(meta_at(fd_.get(), 0));
  meta_pages_ = newest ? 1 : 0;
  // Where the second meta page is depends on the page size, which only an intact first one tells.
  for (std::uint32_t size = smallest_page; size <= largest_page; size *= 2) {
    if (newest && newest->page_size != size) {
      continue;
    }
    const auto second = TRY(meta_at(fd_.get(), size));
    if (second && second->page_size == size) {
      ++meta_pages_;
      newest = !newest || second->transaction > newest->transaction ? second : newest;
    }
  }
  if (!newest) {
    return damage("it has no valid meta page, so it is destroyed or is not an etcd database");
  }
  page_size_ = newest->page_size;
  pages_ = newest->pages;
  root_ = newest->root.root;
  return {};
}

Result<BoltReader> BoltReader::open(const Path& path) {
  BoltReader file;
  file.fd_ = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  file.file_bytes_ = TRY(size_of(file.fd_.get(), path));
  TRY(file.read_meta());
  Records buckets;
  TRY(Walk(file).tree(file.root_, [&](const Element& element) -> Result<> {
    if (!element.bucket || element.value.size() < sizeof(bolt::BucketHeader)) {
      return damage("the list of buckets holds something else");
    }
    buckets.emplace(element.key, element.value);
    return {};
  }));
  file.buckets_ = std::move(buckets);
  return file;
}

Result<> BoltReader::for_each(std::string_view bucket, const RecordVisitor& visit) const {
  const auto found = buckets_.find(bucket);
  return found == buckets_.end() ? Result<>{} : Walk(*this).bucket(found->second, visit);
}

Result<Records> BoltReader::read_all(std::string_view bucket) const {
  Records records;
  TRY(for_each(bucket, [&](std::string_view key, std::string_view value) -> Result<> {
    records.emplace_hint(records.end(), key, value);
    return {};
  }));
  return records;
}

Result<std::optional<std::string>> BoltReader::last_key(std::string_view bucket) const {
  const auto found = buckets_.find(bucket);
  if (found == buckets_.end()) {
    return std::nullopt;
  }
  return Walk(*this).last_key(found->second);
}

Result<> BoltReader::check(const BucketVisitor& visit) const {
  Walk walk(*this);
  TRY(walk.tree(root_, [](const Element&) { return Result<>{}; }));
  for (const auto& bucket : buckets_) {
    TRY(walk.bucket(bucket.second, [&](std::string_view key, std::string_view value) {
      return visit(bucket.first, key, value);
    }));
  }
  return {};
}

}  // namespace etcd_agent::store
