// Certificates from outside. Only the request leaves this host, never the key.
#pragma once

#include "leaves.hpp"

namespace etcd_agent::certs {

// Each gives the certificate first, and then whatever CAs the signer names.
Result<Certificates> ask_magnum(const config::Config& config, const std::string& request);
// Tries again until `deadline`, unless the signer has refused for good.
Result<Certificates> ask_signer(const config::Config& config, const Leaf& leaf, const Key& key,
                                Instant deadline);

}  // namespace etcd_agent::certs
