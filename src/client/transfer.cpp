// Driving a transfer, and explaining its failure. transfer_setup.cpp starts one.
#include "transfer.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::client {
namespace {

constexpr std::size_t max_header_count = 500;

}  // namespace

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
    case CURLE_COULDNT_CONNECT: {
      long number = 0;
      curl_easy_getinfo(easy_.get(), CURLINFO_OS_ERRNO, &number);
      lost.message = fmt::format("cannot connect to {}: {}", peer_, curl_easy_strerror(code));
      lost.refused = code == CURLE_COULDNT_CONNECT && number == ECONNREFUSED;
      return lost;
    }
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

}  // namespace etcd_agent::client
