// The checks on the data and the binary, and the exec that follows them.
#pragma once

#include <variant>

#include "etcd_agent/control/records.hpp"

namespace etcd_agent::service {

struct Occasion {
  bool may_create = false;  // the role caused this start
  bool died_starting = false;
  // The intent in the manifest belongs to a live operation that wants this start.
  bool operation_vouches = false;
};

struct Ready {
  control::Started started;
};

// Something that `etcd-agent recover` may be able to mend.
struct Trouble {
  std::string problem;
  Strings remedy{"recover"};  // etcd-agent's arguments

  [[nodiscard]] std::string text() const { return problem + ". Run `etcd-agent repair`"; }
};

// A member of a cluster that the others cannot take yet.
struct Wait {
  std::string reason;
};

using Preparation = std::variant<Ready, Trouble, Wait>;

Result<Preparation> prepare(const config::Config& config, const Occasion& occasion);

// Returns only with an error.
Result<> exec_etcd(const config::Config& config, const Ready& ready);

}  // namespace etcd_agent::service
