#include "http_server.hpp"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>

#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::daemon {
namespace {
namespace web {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Socket = asio::ip::tcp::socket;
using TlsContext = std::shared_ptr<asio::ssl::context>;

constexpr std::uint32_t largest_header = 8192;
constexpr std::size_t largest_body = 4096;  // no route reads one

bool is_loopback(const asio::ip::address& address) {
  const bool mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  return mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback()
                : address.is_loopback();
}

// Its pending operation, or else its Respond, keeps it alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Loop& loop, Socket socket, TlsContext context, Duration patience, HttpHandler handler)
      : loop_(loop),
        socket_(std::move(socket)),
        context_(std::move(context)),
        patience_(patience),
        handler_(std::move(handler)) {
    parser_.header_limit(largest_header);
    parser_.body_limit(largest_body);
    parser_.eager(true);
  }

  void start() {
    limit_time();
    if (!context_) {
      read();
      return;
    }
    tls_ = std::make_unique<asio::ssl::stream<Socket&>>(socket_, *context_);
    tls_->async_handshake(asio::ssl::stream_base::server, Step([self = shared_from_this()](error_code error) {
                            if (!error) {
                              self->read();
                            }
                          }));
  }

  void close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  [[nodiscard]] bool awaits_handler() const { return awaits_handler_; }

 private:
  // One type for all completions keeps Asio's templates few.
  using Step = std::function<void(error_code)>;
  using Transfer = std::function<void(error_code, std::size_t)>;

  // For the whole request, or the whole response, so that a trickle of bytes does not extend it.
  void limit_time() {
    deadline_ = loop_.after(patience_, [this] { close(); });
  }

  void read() {
    Transfer done = [self = shared_from_this()](error_code error, std::size_t size) {
      if (!error && self->is_open()) {
        self->parse({self->chunk_.data(), size});
      }
    };
    tls_ ? tls_->async_read_some(asio::buffer(chunk_), std::move(done))
         : socket_.async_read_some(asio::buffer(chunk_), std::move(done));
  }

  void parse(std::string_view bytes) {
    unparsed_ += bytes;
    received_ += bytes.size();
    error_code error;
    unparsed_.erase(0, parser_.put(asio::buffer(unparsed_), error));
    if (error == http::error::header_limit) {
      send({431, "the header is larger than 8 KiB\n"});
    } else if (error == http::error::body_limit || received_ > largest_header + largest_body) {
      send({413, "the body is larger than 4 KiB\n"});
    } else if (error && error != http::error::need_more) {
      send({400, "this is not an HTTP/1 request\n"});
    } else if (parser_.is_done()) {
      dispatch();
    } else {
      read();
    }
  }

  void dispatch() {
    const auto& message = parser_.get();
    const std::string target(message.target());
    const std::size_t mark = std::min(target.find('?'), target.size());
    error_code error;
    const bool local = is_loopback(socket_.remote_endpoint(error).address());
    // The handshake has already refused a certificate that the CA did not sign.
    const bool certified = tls_ && ::SSL_get0_peer_certificate(tls_->native_handle()) != nullptr;
    const bool from_page = message.count("Origin") + message.count("Sec-Fetch-Site") > 0;
    const HttpRequest request{.method = std::string(message.method_string()),
                              .path = target.substr(0, mark),
                              .query = target.substr(std::min(mark + 1, target.size())),
                              .trusted = ((local && !error) || certified) && !from_page};
    deadline_.reset();
    awaits_handler_ = true;
    handler_(request, [self = shared_from_this()](const HttpResponse& response) { self->send(response); });
  }

  void send(const HttpResponse& response) {
    awaits_handler_ = false;
    limit_time();
    const bool head = parser_.is_done() && parser_.get().method() == http::verb::head;
    reply_ = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
        "Connection: close\r\n\r\n{}",
        response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
        response.content_type, response.body.size(), head ? "" : response.body);
    Transfer done = [self = shared_from_this()](error_code error, std::size_t) {
      if (!error) {
        self->finish();
      }
    };
    tls_ ? asio::async_write(*tls_, asio::buffer(reply_), std::move(done))
         : asio::async_write(socket_, asio::buffer(reply_), std::move(done));
  }

  void finish() {
    if (tls_) {
      tls_->async_shutdown(Step([self = shared_from_this()](error_code) {}));
      return;
    }
    error_code ignored;
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
    drain();
  }

  // Closing with bytes unread would reset the connection, and the client could lose the response.
  void drain() {
    constexpr std::size_t most_drained = std::size_t{1} << 20;
    socket_.async_read_some(asio::buffer(chunk_),
                            Transfer([self = shared_from_this()](error_code error, std::size_t size) {
                              self->received_ += size;
                              if (!error && self->received_ < most_drained) {
                                self->drain();
                              }
                            }));
  }

  Loop& loop_;
  Socket socket_;
  TlsContext context_;
  std::unique_ptr<asio::ssl::stream<Socket&>> tls_;
  Duration patience_;
  HttpHandler handler_;
  http::request_parser<http::string_body> parser_;
  std::array<char, 2048> chunk_{};
  std::string unparsed_;
  std::size_t received_ = 0;
  std::string reply_;
  bool awaits_handler_ = false;
  Subscription deadline_;

  friend class Server;
};

Result<TlsContext> load_tls(const config::Http& settings) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  ::SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  // A resumed session would skip the check of the client's certificate.
  ::SSL_CTX_set_session_cache_mode(context->native_handle(), SSL_SESS_CACHE_OFF);
  ::SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  ::SSL_CTX_set_num_tickets(context->native_handle(), 0);
  // Without this, an encrypted key makes OpenSSL wait at the terminal.
  context->set_password_callback([](std::size_t, asio::ssl::context::password_purpose) { return ""; });
  error_code error;
  if (context->use_certificate_chain_file(settings.cert_file, error)) {
    return fail("cannot use http.cert_file, {}: {}", settings.cert_file, error.message());
  }
  if (context->use_private_key_file(settings.key_file, asio::ssl::context::pem, error)) {
    return fail("cannot use http.key_file, {}: {}", settings.key_file, error.message());
  }
  if (!settings.ca_file.empty()) {
    if (context->load_verify_file(settings.ca_file, error)) {
      return fail("cannot use http.ca_file, {}: {}", settings.ca_file, error.message());
    }
    context->set_verify_mode(asio::ssl::verify_peer);  // a probe with no certificate may still read
  }
  return context;
}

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
        connection->deadline_.reset();  // the connection may outlive the loop's timers
      }
    }
  }

  Result<> listen(const Url& url) {
    TRY(refresh_tls());
    error_code error;
    const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(url.host, error), url.port);
    if (error || acceptor_.open(endpoint.protocol(), error) ||
        acceptor_.set_option(asio::socket_base::reuse_address(true), error) ||
        acceptor_.bind(endpoint, error) ||
        acceptor_.listen(asio::socket_base::max_listen_connections, error)) {
      return fail("cannot listen on {}: {}. Check http.listen", url.text(), error.message());
    }
    accept();
    return {};
  }

 private:
  void accept() {
    acceptor_.async_accept([weak = weak_from_this()](error_code error, Socket socket) {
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
    log::if_failed(refresh_tls());
    const auto connection =
        std::make_shared<Connection>(loop_, std::move(socket), context_, settings_.idle_timeout, handler_);
    connections_.push_back(connection);
    connection->start();
  }

  // Takes up renewed files. The old ones serve until the new are whole.
  Result<> refresh_tls() {
    if (settings_.cert_file.empty()) {
      return {};
    }
    std::error_code ignored;
    const Stamps stamps{std::filesystem::last_write_time(settings_.cert_file, ignored),
                        std::filesystem::last_write_time(settings_.key_file, ignored),
                        std::filesystem::last_write_time(settings_.ca_file, ignored)};
    if (std::exchange(stamps_, stamps) != stamps || !context_) {
      context_ = TRY(load_tls(settings_));
    }
    return {};
  }

  using Stamps = std::array<std::filesystem::file_time_type, 3>;

  Loop& loop_;
  config::Http settings_;
  HttpHandler handler_;
  asio::ip::tcp::acceptor acceptor_;
  TlsContext context_;
  Stamps stamps_{};
  std::list<std::weak_ptr<Connection>> connections_;
  Subscription retry_;
};

}  // namespace web
}  // namespace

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
