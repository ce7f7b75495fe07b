// The CA in tls.dir. The stage of a CA change is not recorded anywhere: it follows from which keys are there.
#pragma once

#include <optional>

#include "etcd_agent/certs/survey.hpp"
#include "sign.hpp"

namespace etcd_agent::certs {

struct Authority {
  Certificates trusted;        // ca.crt: the three below, and any that an operator added
  Issuer current;              // ca.key
  std::optional<Issuer> next;  // ca-next.key
  std::optional<Issuer> old;   // ca-old.key

  [[nodiscard]] Stage stage() const { return next ? Stage::begun : old ? Stage::switched : Stage::steady; }
  [[nodiscard]] bool issued(const Certificate& leaf) const;
};

[[nodiscard]] inline Path trust_file(const Path& dir) { return dir / "ca.crt"; }
[[nodiscard]] inline Path ca_key_file(const Path& dir) { return dir / "ca.key"; }

// Empty without ca.key.
Result<std::optional<Authority>> load_authority(const Path& dir);
// In an order that leaves a usable CA after a crash at any point.
Result<> save_authority(const Path& dir, const Authority& authority);

// What `certs export` writes. decode also takes a CA's certificate and key in plain PEM.
[[nodiscard]] std::string encode_authority(const Authority& authority);
Result<Authority> decode_authority(std::string_view text);

}  // namespace etcd_agent::certs
