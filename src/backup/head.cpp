#include "head.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "block.hpp"
#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::string_view capture_lock_file = "capture.lock";
constexpr std::string_view flush_request_file = "capture.flush";

// Overwritten in place, so the digest tells a reader whether it saw one whole line.
std::string head_line(const Head& head) {
  const auto text = fmt::format("1 {} {}", head.timeline, head.revision);
  return fmt::format("{} {:016x}\n", text, short_digest(text));
}

}  // namespace

Result<std::optional<CaptureLock>> CaptureLock::take(const Path& directory) {
  TRY(make_directories(directory, 0700));
  const auto path = directory / capture_lock_file;
  Fd file = TRY(open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW));
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return std::nullopt;
    return fail_errno("cannot lock {}", path);
  }
  if (::ftruncate(file.get(), 0) != 0) return fail_errno("cannot write {}", path);
  return CaptureLock(directory, std::move(file));
}

CaptureLock::~CaptureLock() {
  if (file_) std::ignore = ::ftruncate(file_.get(), 0);
}

Result<> CaptureLock::publish(const Head& head) {
  const auto line = head_line(head);
  if (::pwrite(file_.get(), line.data(), line.size(), 0) != std::ssize(line)) {
    return fail_errno("cannot write {}", directory_ / capture_lock_file);
  }
  return {};
}

Result<> CaptureLock::check() const {
  struct stat held{};
  struct stat named{};
  if (::fstat(file_.get(), &held) != 0 || ::stat((directory_ / capture_lock_file).c_str(), &named) != 0 ||
      held.st_dev != named.st_dev || held.st_ino != named.st_ino) {
    return fail("{} was removed or replaced", directory_);
  }
  return {};
}

bool CaptureLock::take_flush_request() { return ::unlink((directory_ / flush_request_file).c_str()) == 0; }

std::optional<Head> published_head(const Path& directory) {
  const auto text = read_file(directory / capture_lock_file).value_or("");
  const auto parts = words(text);
  if (parts.size() < 4) return std::nullopt;
  Head head{std::string(parts[1]), parse_integer(parts[2]).value_or(0)};
  if (!text.starts_with(head_line(head))) return std::nullopt;
  return head;
}

// Without it the flush still comes, only later.
void ask_for_flush(const Path& directory) {
  std::ignore = open_file(directory / flush_request_file, O_WRONLY | O_CREAT | O_NOFOLLOW);
}

}  // namespace etcd_agent::backup
