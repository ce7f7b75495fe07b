// A small HTTP/1 server on the daemon's loop: one request for each connection, and a limit on everything.
#pragma once

#include <functional>
#include <string>

#include "etcd_agent/config/http.hpp"
#include "loop.hpp"

namespace etcd_agent::daemon {

struct HttpRequest {
  std::string method;
  std::string path;
  std::string query;
  bool trusted = false;  // from loopback or with a client certificate, and not on behalf of a web page

  // Empty if it is absent.
  [[nodiscard]] std::string parameter(std::string_view name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

// To be called once, now or later. It does nothing if the client or the server has gone.
using Respond = std::function<void(const HttpResponse&)>;
using HttpHandler = std::function<void(const HttpRequest&, const Respond&)>;

// Dropping the subscription closes the port and every connection.
Result<Subscription> serve_http(Loop& loop, const config::Http& settings, HttpHandler handler);

}  // namespace etcd_agent::daemon
