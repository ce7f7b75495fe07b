// Written here because every start runs it, and loading a library would cost more than the check itself.
#include "crc32c.hpp"

#include <array>
#include <cstring>

namespace etcd_agent::store {
namespace {

constexpr auto crc_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) {
      crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0x82F63B78U : 0U);
    }
    table[byte] = crc;
  }
  return table;
}();

#ifdef __x86_64__
// The size is a multiple of 8.
[[gnu::target("sse4.2")]] std::uint32_t crc_by_words(std::uint64_t state, std::string_view words) {
  const char* const end = words.data() + words.size();
  for (const char* data = words.data(); data != end; data += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, data, sizeof word);
    state = __builtin_ia32_crc32di(state, word);
  }
  return static_cast<std::uint32_t>(state);
}
#endif

}  // namespace

std::uint32_t crc32c(std::uint32_t crc, std::string_view bytes) {
  std::uint32_t state = ~crc;
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) {
    const std::size_t whole = bytes.size() / 8 * 8;
    state = crc_by_words(state, bytes.substr(0, whole));
    bytes.remove_prefix(whole);
  }
#endif
  for (const char byte : bytes) {
    state = crc_table[(state ^ static_cast<unsigned char>(byte)) & 0xFFU] ^ (state >> 8U);
  }
  return ~state;
}

}  // namespace etcd_agent::store
