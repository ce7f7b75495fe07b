#include <sys/eventfd.h>

#include "etcd_agent/client/reply.hpp"

namespace etcd_agent::client {

// Without a descriptor, a cancellation is still seen when the current wait ends.
Cancellation::Cancellation() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Cancellation::cancel() {
  cancelled_ = true;
  ::eventfd_write(descriptor(), 1);
}

bool Cancellation::sleep(Timeout time) const {
  if (!cancelled()) wait_readable(descriptor(), now() + time);
  return !cancelled();
}

}  // namespace etcd_agent::client
