// Making certificates, and requests for them.
#pragma once

#include "x509.hpp"

namespace etcd_agent::certs {

struct Subject {
  std::string common_name;
  Strings names;  // host names and addresses; a client has none
};

struct Issuer {
  Certificate certificate;
  Key key;
};

Result<Issuer> make_ca(config::KeyType type, Duration validity, WallTime present);
// It ends with its issuer at the latest.
Result<Certificate> sign_leaf(const Issuer& issuer, const Subject& subject, const Key& key, Duration validity,
                              WallTime present);
// Lets whoever trusts only `issuer` accept what `successor` signs.
Result<Certificate> cross_sign(const Issuer& issuer, const Issuer& successor, WallTime present);
// PKCS #10, in PEM.
Result<std::string> make_request(const Subject& subject, const Key& key);

}  // namespace etcd_agent::certs
