#pragma once

#include <cstdint>
#include <string_view>

namespace etcd_agent::store {

// Continues the Castagnoli CRC `crc` over `bytes`.
[[nodiscard]] std::uint32_t crc32c(std::uint32_t crc, std::string_view bytes);

}  // namespace etcd_agent::store
