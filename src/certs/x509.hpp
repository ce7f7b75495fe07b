// Keys and certificates as values, over OpenSSL.
#pragma once

#include <openssl/x509v3.h>

#include <memory>
#include <vector>

#include "etcd_agent/base/handle.hpp"
#include "etcd_agent/config/issuing.hpp"

namespace etcd_agent::certs {

class Key {
 public:
  static Result<Key> generate(config::KeyType type);
  static Result<Key> parse(std::string_view pem);
  static Result<Key> read(const Path& file);

  [[nodiscard]] std::string pem() const;
  [[nodiscard]] EVP_PKEY* get() const { return key_.get(); }

 private:
  explicit Key(EVP_PKEY* key) : key_(key, EVP_PKEY_free) {}

  std::shared_ptr<EVP_PKEY> key_;
};

class Certificate {
 public:
  explicit Certificate(X509* owned) : x509_(owned, X509_free) {}

  bool operator==(const Certificate& other) const { return X509_cmp(get(), other.get()) == 0; }
  [[nodiscard]] X509* get() const { return x509_.get(); }

  [[nodiscard]] std::string common_name() const;
  [[nodiscard]] std::string fingerprint() const;
  [[nodiscard]] Strings names() const;
  [[nodiscard]] WallTime begins() const;
  [[nodiscard]] WallTime expires() const;

  [[nodiscard]] bool covers(const std::string& name) const;
  [[nodiscard]] bool belongs_to(const Key& key) const;
  [[nodiscard]] bool signed_by(const Certificate& issuer) const;
  [[nodiscard]] bool is_ca() const { return X509_check_ca(get()) != 0; }
  // `usage` is XKU_SSL_SERVER or XKU_SSL_CLIENT.
  [[nodiscard]] bool allows(std::uint32_t usage) const {
    return (X509_get_extended_key_usage(get()) & usage) != 0;
  }

 private:
  std::shared_ptr<X509> x509_;
};

// A file's certificates in order: a leaf and its chain, or a set of CAs.
using Certificates = std::vector<Certificate>;

// These give at least one.
Result<Certificates> parse_certificates(std::string_view pem);
Result<Certificates> read_certificates(const Path& file);
[[nodiscard]] std::string pem_of(const Certificates& certificates);

// The path from `chain`'s leaf to one of `trusted`, whatever the dates.
Result<Certificates> path_to_trust(const Certificates& chain, const Certificates& trusted);

[[nodiscard]] bool is_ip_address(const std::string& name);
// Takes OpenSSL's reason, and leaves this thread's queue of them empty for libcurl.
[[nodiscard]] std::unexpected<Error> openssl_failure(std::string_view step);

using Bio = Handle<BIO, BIO_free>;

template <class Write>
std::string written_by(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  write(bio.get());
  std::string text(BIO_ctrl_pending(bio.get()), '\0');
  BIO_read(bio.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace etcd_agent::certs
