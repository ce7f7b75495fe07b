#include "etcd_agent/host/account.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace etcd_agent::host {

constexpr std::size_t account_buffer_size = std::size_t{64} * 1024;

Result<Account> find_account(const std::string& user) {
  std::vector<char> buffer(account_buffer_size);
  passwd entry{};
  passwd* found = nullptr;
  ::getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) {
    return fail("there is no user {}. Create it, or set service.user", user);
  }
  Account account{.owner = {.user = entry.pw_uid, .group = entry.pw_gid}};
  int count = 16;
  do {
    account.groups.resize(count);
  } while (::getgrouplist(user.c_str(), entry.pw_gid, account.groups.data(), &count) < 0);
  account.groups.resize(count);
  return account;
}

Result<gid_t> find_group(const std::string& group) {
  std::vector<char> buffer(account_buffer_size);
  struct group entry{};
  struct group* found = nullptr;
  ::getgrnam_r(group.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) {
    return fail("there is no group {}. Create it, or change agent.group", group);
  }
  return entry.gr_gid;
}

// The C library's functions would signal every thread they know of, and after vfork those are the parent's.
bool become(const Account& account) {
#ifdef SYS_setuid32
  constexpr long set_groups = SYS_setgroups32, set_group = SYS_setgid32, set_user = SYS_setuid32;
#else
  constexpr long set_groups = SYS_setgroups, set_group = SYS_setgid, set_user = SYS_setuid;
#endif
  return ::syscall(set_groups, account.groups.size(), account.groups.data()) == 0 &&
         ::syscall(set_group, account.owner.group) == 0 && ::syscall(set_user, account.owner.user) == 0;
}

}  // namespace etcd_agent::host
