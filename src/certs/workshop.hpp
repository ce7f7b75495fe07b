#pragma once

#include "etcd_agent/certs/pki.hpp"
#include "leaves.hpp"

namespace etcd_agent::certs {

// The right to change tls.dir, which one process has at a time, and the writing itself.
class Workshop {
 public:
  // `patience` is for the lock, and then for an outside signer.
  static Result<Workshop> open(const config::Config& config, bool dry_run, Duration patience = {});

  // Writes the CA, and says so with `what`.
  Result<> adopt(const Authority& authority, std::string_view what);
  Result<> issue(const std::optional<Authority>& authority, const Renewal& renewal);
  // Keeps a copy of something that is about to be replaced.
  Result<> set_aside(const Path& file, std::string_view content);

  Strings done;

 private:
  Workshop(const config::Config& config, bool dry_run, Duration patience)
      : config_(config), dry_run_(dry_run), patience_(patience) {}

  Result<> issue_leaf(const Leaf& leaf, const std::optional<Authority>& authority, bool new_key);
  Result<Certificates> sign_here(const Leaf& leaf, const Key& key, const Authority& authority) const;
  Result<Certificates> sign_outside(const Leaf& leaf, const Key& key);
  Result<FileOptions> key_options(const Leaf& leaf) const;
  Result<> protect_key(const Leaf& leaf);

  const config::Config& config_;
  bool dry_run_;
  Duration patience_;
  Fd lock_;
};

// Why a host with no CA key cannot issue, and what to do.
[[nodiscard]] std::unexpected<Error> no_authority(const config::Config& config);

}  // namespace etcd_agent::certs
