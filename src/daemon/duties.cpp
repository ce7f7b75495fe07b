#include "duty.hpp"

namespace etcd_agent::daemon {

Duties make_duties([[maybe_unused]] Agent& agent) {
  Duties duties;
  return duties;
}

}  // namespace etcd_agent::daemon
