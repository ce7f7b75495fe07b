#include "http_connection.hpp"

#include <array>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>

namespace etcd_agent::daemon::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::uint32_t largest_header = 8192;
constexpr std::size_t largest_body = 4096;  // no route reads one

bool is_loopback(const asio::ip::address& address) {
  const bool mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  return mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback()
                : address.is_loopback();
}

class Exchange : public Connection, public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Loop& loop, Socket socket, TlsContext context, Duration patience, HttpHandler handler)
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

  void close() override {
    deadline_.reset();  // the connection may outlive the loop's timers
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

  [[nodiscard]] bool is_open() const override { return socket_.is_open(); }
  [[nodiscard]] bool awaits_handler() const override { return awaits_handler_; }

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
    if (!is_open()) {
      return;
    }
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
};

}  // namespace

std::weak_ptr<Connection> Connection::serve(Loop& loop, Socket socket, TlsContext context, Duration patience,
                                            HttpHandler handler) {
  const auto exchange =
      std::make_shared<Exchange>(loop, std::move(socket), std::move(context), patience, std::move(handler));
  exchange->start();
  return exchange;
}

}  // namespace etcd_agent::daemon::web
