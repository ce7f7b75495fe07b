#include "etcd_agent/base/files.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "etcd_agent/base/units.hpp"

namespace etcd_agent {
namespace {

namespace fs = std::filesystem;

Path directory_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

Path temporary_beside(const Path& path) {
  return directory_of(path) / fmt::format(".{}.{}.part", path.filename(), ::gettid());
}

Result<Fd> open_and_lock(const Path& path, int flags, Instant deadline) {
  Fd fd = TRY(open_file(path, O_RDONLY | flags));
  const int mode = deadline == never ? LOCK_EX : LOCK_EX | LOCK_NB;
  while (TEMP_FAILURE_RETRY(::flock(fd.get(), mode)) != 0) {
    if (errno != EWOULDBLOCK || now() >= deadline) {
      return fail_errno("cannot lock {}", path);
    }
    std::this_thread::sleep_for(2ms);
  }
  return fd;
}

}  // namespace

Result<std::string> read_file(const Path& path, std::size_t limit) {
  const Fd fd = TRY(open_file(path, O_RDONLY));
  std::string content;
  std::array<char, 8192> buffer;
  while (const std::size_t count = TRY(during(path.native(), read_some(fd.get(), buffer)))) {
    content.append(buffer.data(), count);
    if (content.size() > limit) {
      return fail("{} is larger than the limit of {}. Check that it is the right file", path,
                  format_size(limit));
    }
  }
  return content;
}

Result<std::optional<std::string>> read_if_present(const Path& path, std::size_t limit) {
  auto content = read_file(path, limit);
  if (!content && content.error().number == ENOENT) {
    return std::nullopt;
  }
  return TRY(std::move(content));
}

AtomicFile::AtomicFile(Path path, bool durable)
    : path_(std::move(path)), temporary_(temporary_beside(path_)), durable_(durable) {}

Result<AtomicFile> AtomicFile::create(const Path& path, const FileOptions& options) {
  AtomicFile file(path, options.durable);
  auto fd = open_file(directory_of(path), O_RDWR | O_TMPFILE);
  if (!fd && fd.error().number == EOPNOTSUPP) {  // NFS, for one
    fd = open_file(file.temporary_, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW);
    file.named_ = true;
  }
  if (!fd) {
    return fail_with(fd.error().number, "cannot write {}", path);
  }
  file.fd_ = std::move(*fd);
  if ((options.owner && ::fchown(file.fd(), options.owner->user, options.owner->group) != 0) ||
      ::fchmod(file.fd(), options.mode) != 0) {
    return fail_errno("cannot set the owner and mode of {}", path);
  }
  return file;
}

AtomicFile::~AtomicFile() {
  if (fd_ && named_) {
    ::unlink(temporary_.c_str());
  }
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the file
Result<> AtomicFile::write(std::string_view bytes) { return during(path_.native(), write_all(fd(), bytes)); }

Result<> AtomicFile::commit_as(const Path& path) {
  if (durable_ && ::fsync(fd()) != 0) {
    return fail_errno("cannot sync {}", path);
  }
  if (!named_) {
    ::unlink(temporary_.c_str());
    const std::string handle = fmt::format("/proc/self/fd/{}", fd());
    if (::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return fail_errno("cannot create {}", path);
    }
    named_ = true;
  }
  if (::rename(temporary_.c_str(), path.c_str()) != 0) {
    return fail_errno("cannot replace {}", path);
  }
  fd_ = Fd();
  return durable_ ? sync_directory(directory_of(path)) : Result<>();
}

Result<> write_atomically(const Path& path, std::string_view content, const FileOptions& options) {
  AtomicFile file = TRY(AtomicFile::create(path, options));
  TRY(file.write(content));
  return file.commit();
}

Result<bool> write_if_changed(const Path& path, std::string_view content, const FileOptions& options) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && (status.st_mode & ALLPERMS) == options.mode &&
      read_file(path, content.size()) == content) {
    return false;
  }
  TRY(write_atomically(path, content, options));
  return true;
}

Result<> sync_directory(const Path& directory) {
  const Fd fd = TRY(open_file(directory, O_RDONLY | O_DIRECTORY));
  if (::fsync(fd.get()) != 0) {
    return fail_errno("cannot sync {}", directory);
  }
  return {};
}

Result<> rename_durably(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) {
    return fail_errno("cannot rename {} to {}", from, to);
  }
  if (directory_of(from) != directory_of(to)) {
    TRY(sync_directory(directory_of(from)));
  }
  return sync_directory(directory_of(to));
}

Result<> link_durably(const Path& target, const Path& link) {
  const Path temporary = temporary_beside(link);
  TRY(remove_file(temporary));
  if (::symlink(target.c_str(), temporary.c_str()) != 0) {
    return fail_errno("cannot link {} to {}", link, target);
  }
  return rename_durably(temporary, link);
}

Result<> make_directories(const Path& directory, mode_t mode) {
  if (is_present(directory)) {
    return {};
  }
  TRY(make_directories(directory_of(directory)));
  if (::mkdir(directory.c_str(), mode) != 0 && errno != EEXIST) {
    return fail_errno("cannot create {}", directory);
  }
  if (::chmod(directory.c_str(), mode) != 0) {  // whatever the umask
    return fail_errno("cannot set the mode of {}", directory);
  }
  return sync_directory(directory_of(directory));
}

Result<> remove_file(const Path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
    return fail_errno("cannot remove {}", path);
  }
  return {};
}

Result<> remove_tree(const Path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) {
    return fail_with(error.value(), "cannot remove {}", path);
  }
  return {};
}

Result<> change_owner_of_tree(const Path& path, Owner owner) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    return fail_errno("cannot look at {}", path);
  }
  const bool differs = status.st_uid != owner.user || status.st_gid != owner.group;
  if (differs && ::lchown(path.c_str(), owner.user, owner.group) != 0) {
    return fail_errno("cannot change the owner of {}", path);
  }
  if (S_ISDIR(status.st_mode)) {
    const auto entries = TRY(list_directory(path));
    for (const Path& entry : entries) {
      TRY(change_owner_of_tree(entry, owner));
    }
  }
  return {};
}

bool is_present(const Path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

Path resolve(const Path& path) {
  std::error_code error;
  const Path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

bool is_within(const Path& path, const Path& directory) {
  return std::ranges::mismatch(directory, path).in1 == directory.end();
}

Result<std::vector<Path>> list_directory(const Path& directory) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  if (error && error.value() != ENOENT) {
    return fail_with(error.value(), "cannot list {}", directory);
  }
  std::ranges::sort(entries);
  return entries;
}

Result<DiskSpace> disk_space(const Path& path) {
  struct statvfs status{};
  if (::statvfs(path.c_str(), &status) != 0) {
    return fail_errno("cannot measure the free space of {}", path);
  }
  return DiskSpace{.total = status.f_blocks * status.f_frsize, .free = status.f_bavail * status.f_frsize};
}

Result<Fd> lock_file(const Path& path, Instant deadline) { return open_and_lock(path, O_CREAT, deadline); }

Result<Fd> lock_directory(const Path& directory, Instant deadline) {
  return open_and_lock(directory, O_DIRECTORY, deadline);
}

}  // namespace etcd_agent
