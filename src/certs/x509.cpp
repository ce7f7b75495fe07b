#include "x509.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <array>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/url.hpp"

namespace etcd_agent::certs {
namespace {

Bio reader_of(std::string_view pem) {
  const std::string_view text = without_bom(pem);
  return Bio(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

WallTime time_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return WallTime(std::chrono::seconds(::timegm(&parts)));
}

std::string bytes_of(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(ASN1_STRING_length(text))};
}

void free_borrowed_stack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

}  // namespace

std::unexpected<Error> openssl_failure(std::string_view step) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail("{}: {}", step, reason != nullptr ? reason : "OpenSSL gives no reason");
}

bool is_ip_address(const std::string& name) { return Url{.host = name}.is_address(); }

Result<Key> Key::generate(config::KeyType type) {
  const std::size_t bits = type == config::KeyType::rsa_2048 ? 2048 : 4096;
  EVP_PKEY* key = type == config::KeyType::ecdsa ? EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")
                                                 : EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", bits);
  if (key == nullptr) {
    return openssl_failure("cannot make a key");
  }
  return Key(key);
}

Result<Key> Key::parse(std::string_view pem) {
  EVP_PKEY* key = PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_passphrase, nullptr);
  ERR_clear_error();
  if (key == nullptr) {
    return fail("{}", pem.contains("ENCRYPTED") ? "the key has a passphrase, which nobody is there to type"
                                                : "there is no private key in PEM form");
  }
  return Key(key);
}

Result<Key> Key::read(const Path& file) { return during(file.native(), parse(TRY(read_file(file)))); }

std::string Key::pem() const {
  return written_by(
      [&](BIO* out) { PEM_write_bio_PrivateKey(out, get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string Certificate::common_name() const {
  const X509_NAME* subject = X509_get_subject_name(get());
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  return index < 0 ? "" : bytes_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
}

std::string Certificate::fingerprint() const {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  X509_digest(get(), EVP_sha256(), digest.data(), &size);
  return to_hex({reinterpret_cast<const char*>(digest.data()), size});
}

Strings Certificate::names() const {
  const Handle<GENERAL_NAMES, GENERAL_NAMES_free> listed(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(get(), NID_subject_alt_name, nullptr, nullptr)));
  Strings found;
  for (int index = 0; index < sk_GENERAL_NAME_num(listed.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(listed.get(), index);
    if (name->type == GEN_DNS) {
      found.push_back(bytes_of(name->d.dNSName));
    } else if (name->type == GEN_IPADD) {
      const std::string bytes = bytes_of(name->d.iPAddress);
      std::array<char, INET6_ADDRSTRLEN> text{};
      if (bytes.size() == sizeof(in_addr) || bytes.size() == sizeof(in6_addr)) {
        const int family = bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6;
        found.emplace_back(::inet_ntop(family, bytes.data(), text.data(), text.size()));
      }
    }
  }
  return found;
}

WallTime Certificate::begins() const { return time_of(X509_get0_notBefore(get())); }
WallTime Certificate::expires() const { return time_of(X509_get0_notAfter(get())); }

bool Certificate::covers(const std::string& name) const {
  if (is_ip_address(name)) {
    return X509_check_ip_asc(get(), name.c_str(), 0) == 1;
  }
  // Go, and so etcd and its clients, ignore the common name.
  return contains(names(), name) ||
         X509_check_host(get(), name.data(), name.size(), X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr) == 1;
}

bool Certificate::belongs_to(const Key& key) const {
  const bool same = X509_check_private_key(get(), key.get()) == 1;
  ERR_clear_error();
  return same;
}

bool Certificate::signed_by(const Certificate& issuer) const {
  const bool genuine = X509_check_issued(issuer.get(), get()) == X509_V_OK &&
                       X509_verify(get(), X509_get0_pubkey(issuer.get())) == 1;
  ERR_clear_error();
  return genuine;
}

Result<Certificates> parse_certificates(std::string_view pem) {
  const Bio bio = reader_of(pem);
  Certificates found;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, no_passphrase, nullptr)) {
    found.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return openssl_failure("a certificate is damaged");
  }
  ERR_clear_error();
  if (found.empty()) {
    return fail("there is no certificate in PEM form");
  }
  return found;
}

Result<Certificates> read_certificates(const Path& file) {
  return during(file.native(), parse_certificates(TRY(read_file(file))));
}

std::string pem_of(const Certificates& certificates) {
  return written_by([&](BIO* out) {
    for (const Certificate& certificate : certificates) {
      PEM_write_bio_X509(out, certificate.get());
    }
  });
}

Result<Certificates> path_to_trust(const Certificates& chain, const Certificates& trusted) {
  const Handle<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Handle<STACK_OF(X509), free_borrowed_stack> offered(sk_X509_new_null());
  const Handle<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  for (const Certificate& certificate : trusted) {
    X509_STORE_add_cert(store.get(), certificate.get());
  }
  for (const Certificate& certificate : chain) {
    sk_X509_push(offered.get(), certificate.get());
  }
  // Like Go, trust whatever is in the file, a root or not.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
  if (X509_STORE_CTX_init(context.get(), store.get(), chain.front().get(), offered.get()) != 1) {
    return openssl_failure("cannot check a certificate");
  }
  const bool verified = X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  if (!verified) {
    return fail("{}", X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())));
  }
  Certificates path;
  const STACK_OF(X509)* built = X509_STORE_CTX_get0_chain(context.get());
  for (int index = 0; index < sk_X509_num(built); ++index) {
    X509_up_ref(sk_X509_value(built, index));
    path.emplace_back(sk_X509_value(built, index));
  }
  return path;
}

}  // namespace etcd_agent::certs
