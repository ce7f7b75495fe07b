#include "etcd_agent/base/fd.hpp"

#include <poll.h>
#include <unistd.h>

namespace etcd_agent {

Fd::~Fd() {
  if (number_ >= 0) {
    ::close(number_);
  }
}

Result<Fd> open_file(const Path& path, int flags, mode_t mode) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) {
    return fail_errno("cannot open {}", path);
  }
  return fd;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (written < 0) {
      return fail_errno("cannot write");
    }
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return {};
}

Result<std::size_t> read_some(int fd, std::span<char> buffer) {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
  if (count < 0) {
    return fail_errno("cannot read");
  }
  return static_cast<std::size_t>(count);
}

bool wait_readable(int fd, Instant deadline) {
  pollfd watched{.fd = fd, .events = POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&watched, 1, poll_timeout(deadline))) > 0;
}

}  // namespace etcd_agent
