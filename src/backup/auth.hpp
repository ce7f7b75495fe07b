// A watch does not report users and roles, so they are polled.
#pragma once

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/client/http.hpp"

namespace etcd_agent::backup {

class AuthReader {
 public:
  explicit AuthReader(const config::Endpoint& endpoint, const client::Cancellation* cancellation = nullptr)
      : endpoint_(endpoint), http_(cancellation), etcd_(endpoint, cancellation) {
    etcd_.save_handshakes();
  }

  // Differs whenever users, their passwords or roles do. Never 0, which stands for "unknown".
  Result<std::uint64_t> digest();

 private:
  Result<std::string> revision_from_metrics();
  Result<std::string> users_and_roles();

  config::Endpoint endpoint_;
  client::HttpClient http_;
  client::Etcd etcd_;  // kept, since each login costs etcd a check of the password
};

}  // namespace etcd_agent::backup
