// How a call over the network fails, and how another thread ends one.
#pragma once

#include <atomic>
#include <cstdint>
#include <expected>
#include <string>

#include "etcd_agent/base/error.hpp"
#include "etcd_agent/base/fd.hpp"

namespace etcd_agent::client {

using Timeout = Duration;

enum class Failure : std::uint8_t {
  silent,       // no answer in time
  unreachable,  // refused, reset, no route, or the server is going away
  tls,          // either side rejected the other, or our own files are unusable
  auth,         // credentials are missing, wrong or not allowed to do this
  no_leader,
  compacted,  // the revision is no longer there
  server,     // any other error, the server's own "request timed out" included
  cancelled,  // by our own Cancellation
};

// Is an Error, so TRY passes it on from a function that returns Result. Its number is ECOMM if etcd was away.
struct CallError : Error {
  CallError(Failure failure, std::string text)
      : Error{std::move(text), failure == Failure::silent || failure == Failure::unreachable ? ECOMM : 0},
        kind(failure) {}
  Failure kind;

  bool refused = false;  // the host is up, with nothing listening there
};

template <class T = void>
using Reply = std::expected<T, CallError>;

// Ends, at once and for good, every call that was given it. Safe from any thread.
class Cancellation {
 public:
  Cancellation();

  void cancel();
  [[nodiscard]] bool cancelled() const { return cancelled_; }
  // False if it was cancelled before the time was over.
  [[nodiscard]] bool sleep(Timeout time) const;
  // Readable once cancelled.
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  std::atomic<bool> cancelled_ = false;
  Fd descriptor_;
};

}  // namespace etcd_agent::client
