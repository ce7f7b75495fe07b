#include "etcd_agent/base/key_value.hpp"

#include <functional>

#include "etcd_agent/base/protobuf.hpp"

namespace etcd_agent {

std::optional<KeyValue> decode_key_value(std::string_view message) {
  KeyValue item;
  const bool formed = for_each_stored_field(message, [&](const Field& field) {
    if (field.tag == 1) item.key = field.bytes;
    if (field.tag == 2) item.create_revision = field.integer();
    if (field.tag == 3) item.mod_revision = field.integer();
    if (field.tag == 4) item.version = field.integer();
    if (field.tag == 5) item.value = field.bytes;
    if (field.tag == 6) item.lease = field.integer();
  });
  return formed ? std::optional(item) : std::nullopt;
}

std::uint64_t hash_of(const KeyValue& item) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  std::uint64_t hash = std::hash<std::string_view>{}(item.value);
  for (const std::int64_t number : {item.create_revision, item.mod_revision, item.version, item.lease}) {
    hash = (hash * golden_ratio) ^ static_cast<std::uint64_t>(number);
  }
  return (hash * golden_ratio) ^ std::hash<std::string_view>{}(item.key);
}

}  // namespace etcd_agent
