// This host's name.
#pragma once

#include <sys/utsname.h>

#include <string>

namespace etcd_agent::host {

[[nodiscard]] inline std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

}  // namespace etcd_agent::host
