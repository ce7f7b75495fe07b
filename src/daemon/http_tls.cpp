#include "http_tls.hpp"

#include <array>

#include "etcd_agent/host/stamp.hpp"

namespace etcd_agent::daemon::web {
namespace {

Result<TlsContext> load_tls(const config::Http& settings) {
  namespace ssl = boost::asio::ssl;
  auto context = std::make_shared<ssl::context>(ssl::context::tls_server);
  ::SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  // A resumed session would skip the check of the client's certificate.
  ::SSL_CTX_set_session_cache_mode(context->native_handle(), SSL_SESS_CACHE_OFF);
  ::SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  ::SSL_CTX_set_num_tickets(context->native_handle(), 0);
  // Without this, an encrypted key makes OpenSSL wait at the terminal.
  context->set_password_callback([](std::size_t, ssl::context::password_purpose) { return ""; });
  boost::system::error_code error;
  if (context->use_certificate_chain_file(settings.cert_file, error)) {
    return fail("cannot use http.cert_file, {}: {}", settings.cert_file, error.message());
  }
  if (context->use_private_key_file(settings.key_file, ssl::context::pem, error)) {
    return fail("cannot use http.key_file, {}: {}", settings.key_file, error.message());
  }
  if (!settings.ca_file.empty()) {
    if (context->load_verify_file(settings.ca_file, error)) {
      return fail("cannot use http.ca_file, {}: {}", settings.ca_file, error.message());
    }
    context->set_verify_mode(ssl::verify_peer);  // a probe with no certificate may still read
  }
  return context;
}

}  // namespace

Result<> TlsFiles::refresh(const config::Http& settings) {
  if (settings.cert_file.empty()) {
    return {};
  }
  const std::string stamp =
      host::stamp_of(std::array{settings.cert_file, settings.key_file, settings.ca_file});
  if (std::exchange(stamp_, stamp) != stamp || !context_) {
    context_ = TRY(load_tls(settings));
  }
  return {};
}

}  // namespace etcd_agent::daemon::web
