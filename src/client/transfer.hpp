// One libcurl transfer at a time, driven by its reader so that waits can be bounded and cancelled.
#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>

#include "etcd_agent/base/handle.hpp"
#include "etcd_agent/client/http.hpp"

namespace etcd_agent::client {

inline std::unexpected<CallError> failure(Failure kind, std::string message) {
  return std::unexpected(CallError(kind, std::move(message)));
}

// For those who ask regularly. One handshake costs as much as ten calls.
inline constexpr std::chrono::seconds handshake_period = std::chrono::minutes(10);

class Transfer {
 public:
  enum class Protocol : std::uint8_t { http1, http2 };

  explicit Transfer(const Cancellation* cancellation) : cancellation_(cancellation) {}
  ~Transfer() { disconnect(); }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // Uses the previous transfer's connection unless disconnect() was called.
  Reply<> start(const HttpRequest& request, Protocol protocol);
  // Waits for more of the body or for its end. False: the deadline came first. What has already arrived is
  // given even after a cancellation.
  Reply<bool> receive(Instant deadline);
  // Receives to the end.
  Reply<> finish(Instant deadline, std::size_t max_bytes);
  void disconnect();
  void reuse_connection_for(std::chrono::seconds lifetime) { connection_lifetime_ = lifetime; }

  [[nodiscard]] bool finished() const { return finished_; }
  // Trailers are among the headers. The body is not: see unread().
  [[nodiscard]] const HttpResponse& response() const { return response_; }
  // Valid until the next receive().
  [[nodiscard]] std::string_view unread() const { return std::string_view(buffer_).substr(consumed_); }
  void consume(std::size_t bytes) { consumed_ += bytes; }
  // Gives back the memory of a burst.
  void shrink();
  [[nodiscard]] std::unexpected<CallError> silence() const;
  [[nodiscard]] Reply<> check_cancellation() const;

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }
  Reply<> set_headers(const Headers& headers);
  void set_security(const HttpRequest& request, bool verify_name);
  void choose_http2(bool reuse);
  // Lets libcurl work without waiting.
  void advance();
  [[nodiscard]] CallError explain(CURLcode code) const;

  static std::size_t on_body(char* data, std::size_t size, std::size_t count, void* self);
  static std::size_t on_header(char* data, std::size_t size, std::size_t count, void* self);
  static curl_socket_t on_socket(void* self, curlsocktype purpose, curl_sockaddr* address);

  const Cancellation* cancellation_;
  Handle<CURLM, curl_multi_cleanup> multi_;
  Handle<curl_slist, curl_slist_free_all> headers_;
  Handle<CURL, curl_easy_cleanup> easy_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::chrono::seconds connection_lifetime_{60};  // so that an expired or replaced certificate is noticed
  std::string peer_;
  bool tls_ = false;
  bool reuse_only_ = false;
  bool connected_anew_ = false;
  bool finished_ = false;
  std::optional<CallError> error_;
  HttpResponse response_;
  std::string buffer_;
  std::size_t consumed_ = 0;
};

}  // namespace etcd_agent::client
