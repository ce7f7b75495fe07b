#include "etcd_agent/client/http.hpp"

#include <algorithm>

#include "etcd_agent/base/text.hpp"
#include "transfer.hpp"

namespace etcd_agent::client {

std::optional<std::string> HttpResponse::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, lowercase(name), &Headers::value_type::first);
  return found == headers.end() ? std::nullopt : std::optional(found->second);
}

HttpClient::HttpClient(const Cancellation* cancellation)
    : transfer_(std::make_unique<Transfer>(cancellation)) {
  transfer_->reuse_connection_for(handshake_period);
}

HttpClient::~HttpClient() = default;

Reply<HttpResponse> HttpClient::fetch(const HttpRequest& request) {
  auto done = transfer_->start(request, Transfer::Protocol::http1);
  if (done) done = transfer_->finish(now() + request.timeout, request.max_response_bytes);
  if (!done) {
    transfer_->disconnect();
    return std::unexpected(done.error());
  }
  HttpResponse response = transfer_->response();
  response.body = transfer_->unread();
  transfer_->consume(response.body.size());
  transfer_->shrink();
  return response;
}

Reply<HttpResponse> fetch(const HttpRequest& request, const Cancellation* cancellation) {
  return HttpClient(cancellation).fetch(request);
}

}  // namespace etcd_agent::client
