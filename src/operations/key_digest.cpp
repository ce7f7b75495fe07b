#include "key_digest.hpp"

#include <algorithm>
#include <unordered_map>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::operations {
namespace {

// Chosen by its hash, with a chance that grows with its size.
bool is_landmark(std::uint64_t key_hash, std::size_t bytes) {
  constexpr std::uint64_t mean_distance = 32 * MiB;
  constexpr std::size_t cost_of_any_key = 2 * KiB;
  return key_hash % mean_distance < bytes + cost_of_any_key;
}

}  // namespace

Result<KeyDigest> digest_keys(const Path& db_file, Landmarks* landmarks) {
  const auto db = TRY(store::BoltReader::open(db_file));
  std::unordered_map<std::uint64_t, std::uint64_t> newest;  // by the key's hash
  TRY(store::check_database(db, [&](const store::Write& write) -> Result<> {
    const std::uint64_t key = std::hash<std::string_view>{}(write.item.key);
    if (write.revision.tombstone) {
      newest.erase(key);
    } else {
      newest[key] = hash_of(write.item);
    }
    if (landmarks != nullptr && is_landmark(key, write.encoded.size())) {
      landmarks->emplace(write.item.key);
    }
    return {};
  }));
  KeyDigest digest{.revision = TRY(store::summarize(db)).revision, .keys = std::ssize(newest)};
  for (const auto& [key, hash] : newest) {
    digest.sum += hash;
  }
  return digest;
}

Result<std::optional<KeyDigest>> digest_keys(client::Etcd& etcd, std::int64_t revision,
                                             const Landmarks& landmarks) {
  constexpr std::uint64_t page_bytes = 8 * MiB;
  KeyDigest digest{.revision = revision};
  const client::RangeRequest everything = client::RangeRequest::everything();
  client::RangeRequest request{.key = everything.key, .limit = 16};
  for (;;) {
    const auto landmark = landmarks.upper_bound(request.key);
    request.end = landmark == landmarks.end() ? everything.end : *landmark;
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
    for (const KeyValue& item : page->values) {
      ++digest.keys;
      digest.sum += hash_of(item);
      bytes += item.key.size() + item.value.size();
    }
    if (page->more && !page->values.empty()) {
      request.key = std::string(page->values.back().key) + '\0';
      const auto fitting = static_cast<std::int64_t>(page->values.size() * page_bytes / bytes);
      request.limit = std::clamp<std::int64_t>(fitting, 1, std::min<std::int64_t>(request.limit * 4, 5000));
    } else if (landmark != landmarks.end()) {
      request.key = *landmark;
    } else {
      return digest;
    }
  }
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
