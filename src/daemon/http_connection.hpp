// One client of the HTTP server: its handshake, its one request and the response, each within a time limit.
#pragma once

#include <boost/asio/ip/tcp.hpp>

#include "http_server.hpp"
#include "http_tls.hpp"

namespace etcd_agent::daemon::web {

using Socket = boost::asio::ip::tcp::socket;

// Its pending operation, or else its Respond, keeps it alive.
class Connection {
 public:
  // Plain HTTP if `context` is null.
  static std::weak_ptr<Connection> serve(Loop& loop, Socket socket, TlsContext context, Duration patience,
                                         HttpHandler handler);
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  virtual void close() = 0;
  [[nodiscard]] virtual bool is_open() const = 0;
  [[nodiscard]] virtual bool awaits_handler() const = 0;
};

}  // namespace etcd_agent::daemon::web
