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

// Makes this thread the account's for good, so call it just before exec. It is safe after vfork.
[[nodiscard]] bool become(const Account& account);

}  // namespace etcd_agent::host
