#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "etcd_agent/base/files.hpp"

namespace etcd_agent {

// A directory that lasts as long as a test.
class Scratch {
 public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "etcd-agent-XXXXXX";
    path_ = ::mkdtemp(pattern.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { EXPECT_TRUE(remove_tree(path_)); }

  [[nodiscard]] const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

  // NOLINTNEXTLINE(modernize-use-nodiscard): most callers want only the file
  Path write(const Path& name, std::string_view content) const {
    EXPECT_TRUE(make_directories((path_ / name).parent_path()));
    EXPECT_TRUE(write_atomically(path_ / name, content, {.durable = false}));
    return path_ / name;
  }

 private:
  Path path_;
};

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "(no error)" : result.error().message;
}

}  // namespace etcd_agent
