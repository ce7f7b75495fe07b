#include "etcd_agent/host/changes.hpp"

#include <linux/rtnetlink.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include <array>

namespace etcd_agent::host {

Result<Changes> Changes::of(Fd messages, Fd mount_table) {
  Changes changes;
  changes.poller_ = Fd(::epoll_create1(EPOLL_CLOEXEC));
  const auto add = [&](const Fd& fd, std::uint32_t events) {
    epoll_event event{.events = events};
    return !fd || ::epoll_ctl(changes.fd(), EPOLL_CTL_ADD, fd.get(), &event) == 0;
  };
  if (!add(messages, EPOLLIN) || !add(mount_table, EPOLLPRI)) {
    return fail_errno("cannot watch for changes");
  }
  changes.messages_ = std::move(messages);
  changes.mount_table_ = std::move(mount_table);
  return changes;
}

Result<Changes> Changes::in_directory(const Path& directory) {
  Fd inotify(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!inotify || ::inotify_add_watch(inotify.get(), directory.c_str(), IN_MOVED_TO | IN_DELETE) < 0) {
    return fail_errno("cannot watch {}", directory);
  }
  return of(std::move(inotify), Fd());
}

Result<Changes> Changes::of_mounts_and_addresses() {
  Fd netlink(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl groups{.nl_family = AF_NETLINK,
                           .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE};
  if (!netlink || ::bind(netlink.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) {
    return fail_errno("cannot watch the host's addresses");
  }
  Fd mount_table = TRY(open_file("/proc/self/mountinfo", O_RDONLY));
  return of(std::move(netlink), std::move(mount_table));
}

void Changes::clear() const {
  std::array<char, 4096> buffer;
  while (read_some(messages_.get(), buffer).value_or(0) > 0) {
  }
}

bool Changes::wait(Instant deadline) const {
  epoll_event event{};
  const bool changed = TEMP_FAILURE_RETRY(::epoll_wait(fd(), &event, 1, poll_timeout(deadline))) > 0;
  clear();
  return changed;
}

}  // namespace etcd_agent::host
