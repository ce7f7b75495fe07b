#include "http_server.hpp"

#include <boost/asio/io_context.hpp>
#include <list>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/text.hpp"
#include "http_connection.hpp"

namespace etcd_agent::daemon {
namespace web {
namespace {

class Server : public std::enable_shared_from_this<Server> {
 public:
  Server(Loop& loop, config::Http settings, HttpHandler handler)
      : loop_(loop),
        settings_(std::move(settings)),
        handler_(std::move(handler)),
        acceptor_(loop.context()) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    for (const auto& each : connections_) {
      if (const auto connection = each.lock()) {
        connection->close();
      }
    }
  }

  Result<> listen(const Url& url) {
    TRY(tls_.refresh(settings_));
    boost::system::error_code error;
    const boost::asio::ip::tcp::endpoint endpoint(boost::asio::ip::make_address(url.host, error), url.port);
    if (error || acceptor_.open(endpoint.protocol(), error) ||
        acceptor_.set_option(boost::asio::socket_base::reuse_address(true), error) ||
        acceptor_.bind(endpoint, error) ||
        acceptor_.listen(boost::asio::socket_base::max_listen_connections, error)) {
      return fail("cannot listen on {}: {}. Check http.listen", url.text(), error.message());
    }
    accept();
    return {};
  }

 private:
  void accept() {
    acceptor_.async_accept([weak = weak_from_this()](boost::system::error_code error, Socket socket) {
      const auto self = weak.lock();
      if (self && error) {  // out of descriptors, most likely; trying again at once would spin
        self->retry_ = self->loop_.after(1s, [server = self.get()] { server->accept(); });
      } else if (self) {
        self->admit(std::move(socket));
        self->accept();
      }
    });
  }

  void admit(Socket socket) {
    std::erase_if(connections_, [](const auto& each) { return each.expired() || !each.lock()->is_open(); });
    if (std::ssize(connections_) >= settings_.max_connections) {
      // The oldest idler makes room, so that clients which only hold connections cannot lock out a probe.
      const auto idler =
          std::ranges::find_if(connections_, [](const auto& each) { return !each.lock()->awaits_handler(); });
      if (idler == connections_.end()) {
        return;
      }
      idler->lock()->close();
    }
    log::if_failed(tls_.refresh(settings_));
    connections_.push_back(
        Connection::serve(loop_, std::move(socket), tls_.context(), settings_.idle_timeout, handler_));
  }

  Loop& loop_;
  config::Http settings_;
  HttpHandler handler_;
  boost::asio::ip::tcp::acceptor acceptor_;
  TlsFiles tls_;
  std::list<std::weak_ptr<Connection>> connections_;
  Subscription retry_;
};

}  // namespace
}  // namespace web

std::string HttpRequest::parameter(std::string_view name) const {
  const std::string prefix = std::string(name) + "=";
  for (const std::string_view pair : split(query, '&')) {
    if (pair.starts_with(prefix)) {
      return std::string(pair.substr(prefix.size()));
    }
  }
  return "";
}

Result<Subscription> serve_http(Loop& loop, const config::Http& settings, HttpHandler handler) {
  if (!settings.listen) {
    return Subscription();
  }
  auto server = std::make_shared<web::Server>(loop, settings, std::move(handler));
  TRY(server->listen(*settings.listen));
  return server;
}

}  // namespace etcd_agent::daemon
