// etcd's mvccpb.KeyValue, which is the same message in its db, its answers and its watches.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace etcd_agent {

// It views the message that it was decoded from. A deleted key has no value, version or lease.
struct KeyValue {
  std::string_view key;
  std::int64_t create_revision = 0;
  std::int64_t mod_revision = 0;
  std::int64_t version = 0;
  std::string_view value;
  std::int64_t lease = 0;
};

// Every release has had only numbers and bytes in it, so any other kind of field counts as damage.
[[nodiscard]] std::optional<KeyValue> decode_key_value(std::string_view message);

// For comparisons within one process.
[[nodiscard]] std::uint64_t hash_of(const KeyValue& item);

}  // namespace etcd_agent
