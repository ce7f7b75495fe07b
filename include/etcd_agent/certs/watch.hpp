// Noticing that a TLS handshake could now end differently.
#pragma once

#include "etcd_agent/config/config.hpp"

namespace etcd_agent::certs {

// Asking costs a few calls of stat.
class Watch {
 public:
  // It follows the files of the configuration that is accepted in `state_dir`.
  explicit Watch(Path state_dir) : state_dir_(std::move(state_dir)) {}

  // Whether a file has changed or a certificate has expired since the last call. True at the first.
  bool changed();

 private:
  Path state_dir_;
  std::vector<Path> files_;
  std::string stamp_;
  WallTime first_expiry_{};
};

}  // namespace etcd_agent::certs
