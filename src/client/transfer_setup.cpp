// Turning a request into libcurl's options.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "etcd_agent/base/text.hpp"
#include "transfer.hpp"

namespace etcd_agent::client {
namespace {

constexpr long receive_buffer_bytes = 64L * 1024;

bool breaks_line(std::string_view text) {
  return text.find_first_of(std::string_view("\r\n\0", 3)) != text.npos;
}

// "host:port", for messages.
std::string authority_of(const std::string& url) {
  const auto scheme = url.find("://");
  const auto start = scheme == url.npos ? 0 : scheme + 3;
  const auto authority = url.substr(start, url.find_first_of("/?#", start) - start);
  return authority.substr(authority.rfind('@') + 1);
}

// A certificate for a wildcard listener names the host's real addresses, and need not name loopback.
std::optional<std::string> through_loopback(std::string url) {
  using Hosts = std::pair<std::string_view, std::string_view>;
  for (const auto& [wildcard, loopback] : {Hosts("0.0.0.0:", "127.0.0.1:"), Hosts("[::]:", "[::1]:")}) {
    if (authority_of(url).starts_with(wildcard))
      return url.replace(url.find(wildcard), wildcard.size(), loopback);
  }
  return std::nullopt;
}

}  // namespace

Reply<> Transfer::start(const HttpRequest& request, Protocol protocol) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const bool reuse = multi_ && finished_;
  if (!reuse) {
    disconnect();
    multi_.reset(curl_multi_init());
    easy_.reset(curl_easy_init());
  }
  if (initialised != CURLE_OK || !multi_ || !easy_) return failure(Failure::server, "cannot set up libcurl");
  curl_multi_remove_handle(multi_.get(), easy_.get());
  curl_easy_reset(easy_.get());
  peer_ = authority_of(request.url);
  tls_ = lowercase(request.url).starts_with("https:");
  finished_ = connected_anew_ = reuse_only_ = false;
  error_.reset();
  response_ = {};
  buffer_.clear();
  consumed_ = 0;
  detail_[0] = '\0';

  if (request.method.empty() ||
      !std::ranges::all_of(request.method, [](unsigned char c) { return std::isalpha(c); })) {
    return failure(Failure::server, "the HTTP method must be a word, such as GET");
  }
  TRY(check_cancellation());
  TRY(set_headers(request.headers));
  const auto loopback = through_loopback(request.url);
  set(CURLOPT_URL, loopback.value_or(request.url).c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "etcd-agent");
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET" || !request.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_COPYPOSTFIELDS, request.body.data());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  if (!request.proxy.empty() || !request.proxy_from_environment) {
    set(CURLOPT_PROXY, request.proxy.c_str());
    set(CURLOPT_NOPROXY, "");
  }
  if (!request.no_proxy.empty()) set(CURLOPT_NOPROXY, request.no_proxy.c_str());
  set_security(request, request.verify_name && !loopback);
  if (protocol == Protocol::http2) {
    choose_http2(reuse);
  } else {
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  }
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // a cancelled call must not wait for the resolver's thread
  set(CURLOPT_MAXLIFETIME_CONN, static_cast<long>(connection_lifetime_.count()));
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_BUFFERSIZE, receive_buffer_bytes);
  set(CURLOPT_ERRORBUFFER, detail_.data());
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_OPENSOCKETFUNCTION, on_socket);
  set(CURLOPT_OPENSOCKETDATA, this);
  curl_multi_add_handle(multi_.get(), easy_.get());
  return {};
}

Reply<> Transfer::set_headers(const Headers& headers) {
  headers_.reset(curl_slist_append(nullptr, "Expect:"));
  for (const auto& [name, value] : headers) {
    if (name.empty() || breaks_line(name) || name.find_first_of(": ;") != name.npos || breaks_line(value)) {
      return failure(Failure::server,
                     fmt::format("the header \"{}\" has a bad name or a line break", one_line(name)));
    }
    curl_slist_append(headers_.get(), (value.empty() ? name + ";" : name + ": " + value).c_str());
  }
  set(CURLOPT_HTTPHEADER, headers_.get());
  return {};
}

void Transfer::set_security(const HttpRequest& request, bool verify_name) {
  if (!request.ca_file.empty() || !request.verify_server) {
    // Otherwise the system's authorities would be loaded and trusted as well.
    set(CURLOPT_CAINFO, request.verify_server ? request.ca_file.c_str() : nullptr);
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (!request.cert_file.empty()) set(CURLOPT_SSLCERT, request.cert_file.c_str());
  if (!request.key_file.empty()) set(CURLOPT_SSLKEY, request.key_file.c_str());
  set(CURLOPT_KEYPASSWD, "");  // never prompt
  set(CURLOPT_SSL_VERIFYPEER, request.verify_server ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, request.verify_server && verify_name ? 2L : 0L);
  set(CURLOPT_SSL_SESSIONID_CACHE, 0L);  // a resumed session would skip the certificates
  set(CURLOPT_CA_CACHE_TIMEOUT, 0L);
}

// Asked for prior knowledge, libcurl 7.88 sends the HTTP/2 preface again on a plain connection that it
// reuses. So a later request asks for less, and is refused a new socket, on which it would speak HTTP/1.1.
void Transfer::choose_http2(bool reuse) {
  reuse_only_ = reuse && !tls_;
  set(CURLOPT_HTTP_VERSION,
      long{tls_ || reuse ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE});
}

}  // namespace etcd_agent::client
