#include "transfer.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::client {
namespace {

constexpr long connection_lifetime_seconds = 60;  // so that an expired or replaced certificate is noticed
constexpr long receive_buffer_bytes = 64L * 1024;
constexpr std::size_t max_header_count = 500;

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

std::optional<std::string> HttpResponse::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, lowercase(name), &Headers::value_type::first);
  return found == headers.end() ? std::nullopt : std::optional(found->second);
}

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
  set(CURLOPT_MAXLIFETIME_CONN, connection_lifetime_seconds);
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

void Transfer::advance() {
  int running = 0;
  if (const auto code = curl_multi_perform(multi_.get(), &running); code != CURLM_OK) {
    error_.emplace(Failure::server, fmt::format("libcurl failed: {}", curl_multi_strerror(code)));
    return;
  }
  int queued = 0;
  const CURLMsg* message = curl_multi_info_read(multi_.get(), &queued);
  if (message == nullptr) return;
  const CURLcode code = message->data.result;
  if (code == CURLE_OK) {
    finished_ = true;
  } else if (reuse_only_ && code == CURLE_COULDNT_CONNECT) {
    curl_multi_remove_handle(multi_.get(), easy_.get());
    choose_http2(false);
    curl_multi_add_handle(multi_.get(), easy_.get());
  } else {
    error_ = explain(code);
  }
}

Reply<bool> Transfer::receive(Instant deadline) {
  buffer_.erase(0, std::exchange(consumed_, 0));
  const auto before = buffer_.size();
  while (true) {
    if (!finished_ && !error_) advance();
    if (buffer_.size() > before || finished_) return true;
    if (error_) return std::unexpected(*error_);
    TRY(check_cancellation());
    const auto left = deadline - now();
    if (left <= Timeout::zero()) return false;
    curl_waitfd cancel{.fd = cancellation_ != nullptr ? cancellation_->descriptor() : -1,
                       .events = CURL_WAIT_POLLIN};
    const auto wait = static_cast<int>(std::min<Timeout>(left, std::chrono::minutes(1)).count());
    curl_multi_poll(multi_.get(), &cancel, cancel.fd >= 0 ? 1 : 0, wait, nullptr);
  }
}

Reply<> Transfer::finish(Instant deadline, std::size_t max_bytes) {
  while (!finished_) {
    TRY(check_cancellation());
    TRY(receive(deadline));
    if (unread().size() > max_bytes) {
      return failure(Failure::server, fmt::format("the answer from {} is over {} bytes", peer_, max_bytes));
    }
    if (!finished_ && now() >= deadline) return silence();
  }
  return {};
}

void Transfer::disconnect() {
  if (multi_ && easy_) curl_multi_remove_handle(multi_.get(), easy_.get());
  easy_.reset();
  multi_.reset();
}

void Transfer::shrink() {
  buffer_.erase(0, std::exchange(consumed_, 0));
  buffer_.shrink_to_fit();
}

std::unexpected<CallError> Transfer::silence() const {
  return failure(Failure::silent, fmt::format("{} did not answer in time", peer_));
}

Reply<> Transfer::check_cancellation() const {
  if (cancellation_ == nullptr || !cancellation_->cancelled()) return {};
  return failure(Failure::cancelled, fmt::format("the call to {} was cancelled", peer_));
}

CallError Transfer::explain(CURLcode code) const {
  const std::string_view detail = detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code);
  CallError tls(Failure::tls, fmt::format("TLS with {} failed: {}", peer_, detail));
  CallError lost(Failure::unreachable, fmt::format("lost the connection to {}: {}", peer_, detail));
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return silence().error();
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
      lost.message = fmt::format("cannot connect to {}: {}", peer_, curl_easy_strerror(code));
      lost.could_not_connect = true;
      return lost;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CIPHER:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_ISSUER_ERROR:
    case CURLE_SSL_CLIENTCERT:
    case CURLE_BAD_FUNCTION_ARGUMENT:  // how 7.88 reports an unusable key file
      return tls;
    case CURLE_SSL_CONNECT_ERROR:
      return detail.contains("SSL_ERROR_SYSCALL") || detail.contains("reset by peer") ? lost : tls;
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      // In TLS 1.3 a server rejects a client after the handshake, and its reset can overtake its alert.
      if (tls_ && connected_anew_ && response_.status == 0) {
        return {Failure::tls,
                fmt::format("{} closed the connection after the TLS handshake, as it does to a client whose "
                            "certificate it rejects ({})",
                            peer_, detail)};
      }
      return lost;
    default:
      return {Failure::server, fmt::format("the request to {} failed: {}", peer_, detail)};
  }
}

std::size_t Transfer::on_body(char* data, std::size_t size, std::size_t count, void* self) {
  static_cast<Transfer*>(self)->buffer_.append(data, size * count);
  return size * count;
}

std::size_t Transfer::on_header(char* data, std::size_t size, std::size_t count, void* self) {
  auto& response = static_cast<Transfer*>(self)->response_;
  const std::string_view line(data, size * count);
  if (line.starts_with("HTTP/")) {
    response = {};
    const auto code = line.substr(std::min(line.find(' '), line.size() - 1) + 1);
    std::from_chars(code.data(), code.data() + code.size(), response.status);
  } else if (const auto colon = line.find(':'); colon != line.npos) {
    if (response.headers.size() >= max_header_count) return 0;
    response.headers.emplace_back(lowercase(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  return line.size();
}

curl_socket_t Transfer::on_socket(void* self, curlsocktype /*purpose*/, curl_sockaddr* address) {
  auto& transfer = *static_cast<Transfer*>(self);
  if (transfer.reuse_only_) return CURL_SOCKET_BAD;
  transfer.connected_anew_ = true;
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

Reply<HttpResponse> fetch(const HttpRequest& request, const Cancellation* cancellation) {
  Transfer transfer(cancellation);
  TRY(transfer.start(request, Transfer::Protocol::http1));
  TRY(transfer.finish(now() + request.timeout, request.max_response_bytes));
  HttpResponse response = transfer.response();
  response.body = transfer.unread();
  return response;
}

}  // namespace etcd_agent::client
