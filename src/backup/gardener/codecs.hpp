// The compressions of Gardener's files.
#pragma once

#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::backup::gardener {

enum class Codec : std::uint8_t { plain, gzip, zlib, lzw };

// Gives the file's content to `sink`, a piece at a time.
Result<> decompress(int fd, Codec codec, const ByteSink& sink);

}  // namespace etcd_agent::backup::gardener
