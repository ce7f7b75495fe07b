#include "key_digest.hpp"

#include <algorithm>
#include <unordered_map>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::operations {
namespace {

std::uint64_t hash_of_item(const store::KeyValue& item) {
  return std::hash<std::string>{}(store::encode(item));
}

}  // namespace

Result<KeyDigest> digest_keys(const Path& db_file) {
  const auto db = TRY(store::BoltReader::open(db_file));
  std::unordered_map<std::uint64_t, std::uint64_t> newest;  // by the key's hash
  TRY(store::check_database(db, [&](const store::Write& write) -> Result<> {
    const std::uint64_t key = std::hash<std::string_view>{}(write.item.key);
    if (write.revision.tombstone) {
      newest.erase(key);
    } else {
      newest[key] = hash_of_item(write.item);
    }
    return {};
  }));
  KeyDigest digest{.revision = TRY(store::summarize(db)).revision, .keys = std::ssize(newest)};
  for (const auto& [key, hash] : newest) {
    digest.sum += hash;
  }
  return digest;
}

Result<std::optional<KeyDigest>> digest_keys(client::Etcd& etcd, std::int64_t revision) {
  // etcd walks its whole index for each page, so pages are as large as memory comfortably allows.
  constexpr std::uint64_t page_bytes = 8 * MiB;
  KeyDigest digest{.revision = revision};
  client::RangeRequest request = client::RangeRequest::everything();
  request.limit = 16;
  for (bool more = true; more;) {
    request.revision = digest.revision;
    const auto page = etcd.range(request, 2min);
    if (!page) {
      if (page.error().kind == client::Failure::compacted) {
        return std::nullopt;
      }
      return fail("cannot read the keys: {}", page.error().message);
    }
    digest.revision = digest.revision == 0 ? page->revision : digest.revision;
    std::uint64_t bytes = 1;
    for (const client::KeyValue& item : page->values) {
      ++digest.keys;
      digest.sum += hash_of_item({.key = item.key,
                                  .create_revision = item.create_revision,
                                  .mod_revision = item.mod_revision,
                                  .version = item.version,
                                  .value = item.value,
                                  .lease = item.lease});
      bytes += item.key.size() + item.value.size();
    }
    more = page->more && !page->values.empty();
    if (more) {
      request.key = page->values.back().key + '\0';
      const auto fitting = static_cast<std::int64_t>(page->values.size() * page_bytes / bytes);
      request.limit = std::clamp<std::int64_t>(fitting, 1, std::min<std::int64_t>(request.limit * 4, 5000));
    }
  }
  return digest;
}

Result<> expect_same(const KeyDigest& expected, const KeyDigest& found) {
  if (found.revision != expected.revision) {
    return fail("it is at revision {} instead of {}", found.revision, expected.revision);
  }
  if (found.keys != expected.keys) {
    return fail("it has {} at revision {} instead of {}", count_of(found.keys, "key"), found.revision,
                expected.keys);
  }
  if (found.sum != expected.sum) {
    return fail("its keys at revision {} have other content", found.revision);
  }
  return {};
}

}  // namespace etcd_agent::operations
