#include "etcd_agent/cluster/founding_id.hpp"

#include <openssl/sha.h>

#include <array>
#include <set>

namespace etcd_agent::cluster {
namespace {

std::uint64_t hashed_id(std::string_view bytes) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  ::SHA1(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::uint64_t id = 0;
  for (const unsigned char byte : std::span(digest).first<sizeof id>()) {
    id = (id << 8U) | byte;
  }
  return id;
}

}  // namespace

std::uint64_t founding_id(const config::Config& config) {
  std::set<std::uint64_t> member_ids;
  for (const auto& [name, url] : config.cluster.members) {
    member_ids.insert(hashed_id(url.text() + "etcd-cluster"));  // etcd's default token
  }
  std::string bytes;
  for (const std::uint64_t id : member_ids) {
    for (unsigned shift = 64; shift > 0; shift -= 8) {
      bytes += static_cast<char>(id >> (shift - 8));
    }
  }
  return hashed_id(bytes);
}

}  // namespace etcd_agent::cluster
