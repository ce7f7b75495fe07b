// Whole-file reads, and writes that a crash leaves either done or not begun.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/fd.hpp"

namespace etcd_agent {

struct Owner {
  uid_t user = 0;
  gid_t group = 0;
};

struct FileOptions {
  mode_t mode = 0600;
  std::optional<Owner> owner;
  bool durable = true;  // false only for files that mean nothing after a reboot
};

// Refuses a file larger than `limit`. A missing one has Error::number ENOENT.
Result<std::string> read_file(const Path& path, std::size_t limit = std::size_t{1} << 20);
Result<std::optional<std::string>> read_if_present(const Path& path,
                                                   std::size_t limit = std::size_t{1} << 20);

// A file that appears under its name only when committed. Until then it has no name at all where the
// filesystem allows, so that a killed writer leaves nothing behind.
class AtomicFile {
 public:
  static Result<AtomicFile> create(const Path& path, const FileOptions& options = {});
  AtomicFile(AtomicFile&&) = default;
  AtomicFile& operator=(AtomicFile&&) = delete;
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] int fd() const { return fd_.get(); }
  Result<> write(std::string_view bytes);
  Result<> commit() { return commit_as(path_); }
  // For a name that depends on the content; it must be in the same directory.
  Result<> commit_as(const Path& path);

 private:
  AtomicFile(Path path, bool durable);

  Path path_;
  Path temporary_;
  Fd fd_;
  bool durable_;
  bool named_ = false;
};

Result<> write_atomically(const Path& path, std::string_view content, const FileOptions& options = {});
// Whether it had to write, because the content or the mode differed.
Result<bool> write_if_changed(const Path& path, std::string_view content, const FileOptions& options = {});

Result<> sync_directory(const Path& directory);
Result<> rename_durably(const Path& from, const Path& to);
// Points `link` at `target`, replacing an earlier link in one step.
Result<> link_durably(const Path& target, const Path& link);
// Missing parents get 0755. A directory that exists is left as it is.
Result<> make_directories(const Path& directory, mode_t mode = 0755);
// Neither minds a missing path, or follows links.
Result<> remove_file(const Path& path);
Result<> remove_tree(const Path& path);
Result<> change_owner_of_tree(const Path& path, Owner owner);

// Whether the name is taken, by a dangling link too.
[[nodiscard]] bool is_present(const Path& path);
// With links followed, as far as the path exists.
[[nodiscard]] Path resolve(const Path& path);
// By their names alone: whether `path` is `directory` or lies under it.
[[nodiscard]] bool is_within(const Path& path, const Path& directory);
// Sorted; empty for a missing directory.
Result<std::vector<Path>> list_directory(const Path& directory);

struct DiskSpace {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
};
Result<DiskSpace> disk_space(const Path& path);

// An exclusive flock, held until the descriptor closes. Missing the deadline gives EWOULDBLOCK.
Result<Fd> lock_file(const Path& path, Instant deadline);
// For changing the files in it; a lock file beside them would have to be created first.
Result<Fd> lock_directory(const Path& directory, Instant deadline);

}  // namespace etcd_agent
