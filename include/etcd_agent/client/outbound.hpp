// Requests to anything but etcd. They obey the proxy settings.
#pragma once

#include "etcd_agent/client/http.hpp"
#include "etcd_agent/config/outbound.hpp"

namespace etcd_agent::client {

// Any status but 2xx is a failure, whose Error::number is that status.
Result<HttpResponse> call_out(HttpRequest request, const config::ServerTrust& trust,
                              const config::Proxy& proxy, const Cancellation* cancellation = nullptr);

}  // namespace etcd_agent::client
