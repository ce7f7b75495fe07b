// Telling that a file has changed without reading it.
#pragma once

#include <sys/stat.h>

#include <span>
#include <string>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::host {

// Differs once any of the files has been written, replaced or removed, or given another owner or mode.
[[nodiscard]] inline std::string stamp_of(std::span<const Path> files) {
  std::string stamp;
  for (const Path& file : files) {
    struct stat status{};
    ::stat(file.c_str(), &status);
    stamp += fmt::format("{}:{}:{}.{} ", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec);
  }
  return stamp;
}

}  // namespace etcd_agent::host
