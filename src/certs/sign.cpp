#include "sign.hpp"

#include <openssl/pem.h>
#include <openssl/rand.h>

#include <array>

namespace etcd_agent::certs {
namespace {

// A new host's clock may be behind its peer's.
constexpr Duration clock_allowance = 1h;
// The last second that a certificate can name.
constexpr WallTime end_of_time{253'402'300'799s};

struct Extension {
  int id;
  std::string value;  // in the notation of openssl.cnf
};
using Extensions = std::vector<Extension>;
using Name = Handle<X509_NAME, X509_NAME_free>;
using MadeExtension = Handle<X509_EXTENSION, X509_EXTENSION_free>;

void free_extensions(STACK_OF(X509_EXTENSION) * stack) {
  sk_X509_EXTENSION_pop_free(stack, X509_EXTENSION_free);
}

Result<Name> name_from(const std::string& common_name) {
  Name name(X509_NAME_new());
  const auto* bytes = reinterpret_cast<const unsigned char*>(common_name.c_str());
  if (X509_NAME_add_entry_by_NID(name.get(), NID_commonName, MBSTRING_UTF8, bytes, -1, -1, 0) != 1) {
    return openssl_failure(fmt::format("\"{}\" cannot be a certificate's name", common_name));
  }
  return name;
}

Extensions ca_extensions() {
  return {{NID_basic_constraints, "critical,CA:TRUE"},
          {NID_key_usage, "critical,digitalSignature,keyCertSign,cRLSign"}};
}

Extensions leaf_extensions(const Subject& subject, const Key& key) {
  const bool rsa = EVP_PKEY_is_a(key.get(), "RSA") == 1;
  // A server is a client too: etcd's JSON gateway dials etcd with that certificate, and so do peers.
  Extensions extensions{
      {NID_basic_constraints, "critical,CA:FALSE"},
      {NID_key_usage, rsa ? "critical,digitalSignature,keyEncipherment" : "critical,digitalSignature"},
      {NID_ext_key_usage, subject.names.empty() ? "clientAuth" : "serverAuth,clientAuth"}};
  Strings typed;
  for (const std::string& name : subject.names) {
    typed.push_back((is_ip_address(name) ? "IP:" : "DNS:") + name);
  }
  if (!typed.empty()) {
    extensions.emplace_back(NID_subject_alt_name, join(typed, ","));
  }
  return extensions;
}

Result<MadeExtension> make_extension(X509V3_CTX* context, const Extension& extension) {
  MadeExtension made(X509V3_EXT_conf_nid(nullptr, context, extension.id, extension.value.c_str()));
  if (!made) {
    return openssl_failure(fmt::format("cannot put \"{}\" in a certificate", extension.value));
  }
  return made;
}

// Edwards keys, which an imported CA may have, take no digest.
const EVP_MD* digest_for(const Key& key) {
  return EVP_PKEY_is_a(key.get(), "ED25519") == 1 || EVP_PKEY_is_a(key.get(), "ED448") == 1 ? nullptr
                                                                                            : EVP_sha256();
}

struct Draft {
  const X509_NAME* subject;
  const Key& key;
  Extensions extensions;
  WallTime present;
  WallTime expires;
};

// With no issuer, it signs itself.
Result<Certificate> sign_draft(Draft draft, const Issuer* issuer) {
  constexpr int serial_bits = 127;
  const auto seconds = [](WallTime time) { return static_cast<std::time_t>(time.time_since_epoch() / 1s); };
  const WallTime expires =
      std::min(draft.expires, issuer != nullptr ? issuer->certificate.expires() : end_of_time);
  Certificate made(X509_new());
  X509* x509 = made.get();
  X509* parent = issuer != nullptr ? issuer->certificate.get() : x509;
  const Handle<BIGNUM, BN_free> serial(BN_new());
  const bool filled =
      x509 != nullptr && serial && X509_set_version(x509, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(x509)) != nullptr &&
      X509_set_subject_name(x509, draft.subject) == 1 &&
      X509_set_issuer_name(x509, X509_get_subject_name(parent)) == 1 &&
      X509_set_pubkey(x509, draft.key.get()) == 1 &&
      ASN1_TIME_set(X509_getm_notBefore(x509), seconds(draft.present - clock_allowance)) != nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(x509), seconds(expires)) != nullptr;
  if (!filled) {
    return openssl_failure("cannot make a certificate");
  }
  draft.extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != nullptr && X509_get0_subject_key_id(parent) != nullptr) {
    draft.extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  }
  X509V3_CTX context{};
  X509V3_set_ctx(&context, parent, x509, nullptr, nullptr, 0);
  for (const Extension& extension : draft.extensions) {
    const MadeExtension added = TRY(make_extension(&context, extension));
    X509_add_ext(x509, added.get(), -1);
  }
  const Key& signing = issuer != nullptr ? issuer->key : draft.key;
  if (X509_sign(x509, signing.get(), digest_for(signing)) <= 0) {
    return openssl_failure("cannot sign a certificate");
  }
  return made;
}

}  // namespace

Result<Issuer> make_ca(config::KeyType type, Duration validity, WallTime present) {
  // Two CAs are trusted at once during a change, and a client picks its certificate by the CA's name.
  std::array<unsigned char, 4> tag{};
  if (RAND_bytes(tag.data(), tag.size()) != 1) {
    return openssl_failure("cannot name a CA");
  }
  const Name name =
      TRY(name_from("etcd CA " + to_hex({reinterpret_cast<const char*>(tag.data()), tag.size()})));
  const Key key = TRY(Key::generate(type));
  const Certificate made =
      TRY(sign_draft({name.get(), key, ca_extensions(), present, present + validity}, nullptr));
  return Issuer{made, key};
}

Result<Certificate> sign_leaf(const Issuer& issuer, const Subject& subject, const Key& key, Duration validity,
                              WallTime present) {
  const Name name = TRY(name_from(subject.common_name));
  return sign_draft({name.get(), key, leaf_extensions(subject, key), present, present + validity}, &issuer);
}

Result<Certificate> cross_sign(const Issuer& issuer, const Issuer& successor, WallTime present) {
  const X509_NAME* name = X509_get_subject_name(successor.certificate.get());
  return sign_draft({name, successor.key, ca_extensions(), present, successor.certificate.expires()},
                    &issuer);
}

Result<std::string> make_request(const Subject& subject, const Key& key) {
  const Handle<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  const Handle<STACK_OF(X509_EXTENSION), free_extensions> wanted(sk_X509_EXTENSION_new_null());
  const Name name = TRY(name_from(subject.common_name));
  for (const Extension& extension : leaf_extensions(subject, key)) {
    MadeExtension made = TRY(make_extension(nullptr, extension));
    sk_X509_EXTENSION_push(wanted.get(), made.release());
  }
  if (!request || X509_REQ_set_subject_name(request.get(), name.get()) != 1 ||
      X509_REQ_set_pubkey(request.get(), key.get()) != 1 ||
      X509_REQ_add_extensions(request.get(), wanted.get()) != 1 ||
      X509_REQ_sign(request.get(), key.get(), digest_for(key)) <= 0) {
    return openssl_failure("cannot make a signing request");
  }
  return written_by([&](BIO* out) { PEM_write_bio_X509_REQ(out, request.get()); });
}

}  // namespace etcd_agent::certs
