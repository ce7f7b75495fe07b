// Blocking HTTP/1.1 requests, for probes, peers, webhooks and signers. Redirects are not followed.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "etcd_agent/client/reply.hpp"
#include "etcd_agent/config/endpoint.hpp"

namespace etcd_agent::client {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // http or https; errors show only its host, since a path may hold a secret
  Headers headers;  // a line break in a name or value is refused
  std::string body;
  Timeout timeout{10'000};
  std::filesystem::path ca_file;  // empty: the system's authorities
  std::filesystem::path cert_file;
  std::filesystem::path key_file;
  bool verify_server = true;  // at a wildcard address, which is reached through loopback, the chain only
  bool verify_name = true;    // false: the chain is verified, the host name is not
  std::string proxy;          // empty: none
  bool proxy_from_environment = false;  // with no `proxy`: honour https_proxy, no_proxy and the like
  std::string no_proxy;                 // hosts, domains and networks that are reached directly
  std::size_t max_response_bytes = std::size_t{4} << 20U;
};

// A GET of one of etcd's paths, with the endpoint's certificates.
inline HttpRequest request_to(const config::Endpoint& etcd, std::string_view path) {
  return {.url = etcd.url.substr(0, etcd.url.find_last_not_of('/') + 1).append(path),
          .ca_file = etcd.ca_file,
          .cert_file = etcd.cert_file,
          .key_file = etcd.key_file,
          .verify_server = etcd.verify_server};
}

struct HttpResponse {
  int status = 0;
  Headers headers;  // names in lower case
  std::string body;

  [[nodiscard]] std::optional<std::string> header(std::string_view name) const;
};

class Transfer;

// Keeps its connection from one request to the next.
class HttpClient {
 public:
  explicit HttpClient(const Cancellation* cancellation = nullptr);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Any HTTP status is a response, not a failure.
  Reply<HttpResponse> fetch(const HttpRequest& request);

 private:
  std::unique_ptr<Transfer> transfer_;
};

// One request, on a connection of its own.
Reply<HttpResponse> fetch(const HttpRequest& request, const Cancellation* cancellation = nullptr);

}  // namespace etcd_agent::client
