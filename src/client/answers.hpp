// Decoding the answers to unary calls.
#pragma once

#include "etcd_agent/client/etcd.hpp"

namespace etcd_agent::client {

struct LeaseAnswer {
  std::int64_t ttl = 0;
  std::int64_t granted_ttl = 0;
};

// For the types that answers.cpp lists. A failure is passed on.
template <class T>
Reply<T> decoded(const Reply<std::string>& reply);

}  // namespace etcd_agent::client
