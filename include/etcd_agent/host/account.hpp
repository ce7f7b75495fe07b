// The host's users and groups.
#pragma once

#include <string>
#include <vector>

#include "etcd_agent/base/files.hpp"

namespace etcd_agent::host {

struct Account {
  Owner owner;
  std::vector<gid_t> groups;
};

Result<Account> find_account(const std::string& user);
Result<gid_t> find_group(const std::string& group);

// Makes this process the account's for good. Only system calls, so it is safe between fork and exec.
[[nodiscard]] bool become(const Account& account);

}  // namespace etcd_agent::host
