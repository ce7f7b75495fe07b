// Bad content is told apart from a failure to read: only the first is a reason to repair.
#pragma once

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::store {

template <class... Args>
[[nodiscard]] std::unexpected<Error> damage(fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Error{fmt::format(format, std::forward<Args>(args)...), EBADMSG});
}

[[nodiscard]] inline bool is_damage(const Error& error) { return error.number == EBADMSG; }
// Such as a full disk, which says nothing of the data. An etcd that dies on the data is not the host's fault.
[[nodiscard]] inline bool is_hosts_fault(const Error& error) {
  return error.number != 0 && error.number != ECOMM && !is_damage(error);
}

}  // namespace etcd_agent::store
