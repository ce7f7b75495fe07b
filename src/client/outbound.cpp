#include "etcd_agent/client/outbound.hpp"

namespace etcd_agent::client {

Result<HttpResponse> call_out(HttpRequest request, const config::ServerTrust& trust,
                              const config::Proxy& proxy, const Cancellation* cancellation) {
  request.ca_file = trust.ca_file;
  request.verify_server = trust.verify;
  request.proxy = lowercase(request.url).starts_with("https:") ? proxy.https : proxy.http;
  request.proxy_from_environment = !proxy.configured;
  request.no_proxy = proxy.no_proxy;
  HttpResponse response = TRY(fetch(request, cancellation));
  if (response.status / 100 != 2) {
    // The body is left out, since a server may repeat the request's secrets in it.
    return std::unexpected(
        Error{fmt::format("the server answered with HTTP {}", response.status), response.status});
  }
  return response;
}

}  // namespace etcd_agent::client
