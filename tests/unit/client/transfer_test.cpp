// Against listeners on loopback. The integration tests cover the calls themselves, on real etcd.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>

#include <array>
#include <future>
#include <thread>

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/client/http.hpp"

namespace etcd_agent::client {
namespace {

using testing::HasSubstr;
using testing::Not;

class Listener {
 public:
  explicit Listener(bool listening = true) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(::bind(socket_.get(), generic, size), 0);
    EXPECT_EQ(::getsockname(socket_.get(), generic, &size), 0);
    if (listening) ::listen(socket_.get(), 4);
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  }

  // Answers one request once it has come as far as `end`, and gives the request.
  std::future<std::string> answer(std::string response, std::string end = "\r\n\r\n") {
    return std::async(std::launch::async, [this, response = std::move(response), end = std::move(end)] {
      std::string request;
      if (!wait_readable(socket_.get(), now() + 60s)) return request;
      const Fd peer(::accept(socket_.get(), nullptr, nullptr));
      std::array<char, 4096> buffer{};
      while (const auto size = request.contains(end) ? 0 : read_some(peer.get(), buffer).value_or(0)) {
        request.append(buffer.data(), size);
      }
      ::send(peer.get(), response.data(), response.size(), MSG_NOSIGNAL);
      return request;
    });
  }

  std::string url;

 private:
  Fd socket_{::socket(AF_INET, SOCK_STREAM, 0)};
};

TEST(Failures, SilenceAndRefusalAreToldApart) {
  const Listener silent;
  const Listener closed(false);
  EXPECT_EQ(Etcd({.url = silent.url}).ping(50ms).error().kind, Failure::silent);
  EXPECT_EQ(Etcd({.url = silent.url}).watch(1, 50ms).error().kind, Failure::silent);
  EXPECT_EQ(Etcd({.url = closed.url}).ping(60s).error().kind, Failure::unreachable);
}

TEST(Failures, AServerThatSpeaksNoTlsIsATlsFailure) {
  Listener plain;
  [[maybe_unused]] const auto served = plain.answer("HTTP/1.1 400 Bad Request\r\n\r\n", "http/1.1");
  EXPECT_EQ(Etcd({.url = "https" + plain.url.substr(4), .verify_server = false}).ping(60s).error().kind,
            Failure::tls);
}

TEST(Failures, AnotherThreadEndsACall) {
  const Listener silent;
  Cancellation cancellation;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(50ms);
    cancellation.cancel();
  });
  EXPECT_EQ(Etcd({.url = silent.url}, &cancellation).defragment(1h).error().kind, Failure::cancelled);
  EXPECT_FALSE(cancellation.sleep(1h));
}

TEST(Http, SendsAndReceivesEveryPart) {
  Listener server;
  auto request =
      server.answer("HTTP/1.1 503 No\r\nRetry-After:  7\r\nContent-Length: 4\r\n\r\nbusy", "payload");
  const auto response = fetch({.method = "PUT",
                               .url = server.url + "/hook",
                               .headers = {{"X-Token", "a b"}},
                               .body = "payload",
                               .timeout = 60s});
  ASSERT_TRUE(response);
  EXPECT_EQ(response->status, 503);
  EXPECT_EQ(response->header("Retry-After"), "7");
  EXPECT_EQ(response->body, "busy");
  EXPECT_THAT(request.get(),
              testing::AllOf(HasSubstr("PUT /hook HTTP/1.1\r\n"), HasSubstr("X-Token: a b\r\n")));
}

TEST(Http, UsesAProxyOnlyWhenAsked) {
  Listener proxy;
  const Listener closed(false);
  ::setenv("http_proxy", proxy.url.c_str(), 1);
  EXPECT_EQ(fetch({.url = closed.url}).error().kind, Failure::unreachable);
  EXPECT_EQ(Etcd({.url = closed.url}).ping(10s).error().kind, Failure::unreachable);
  ::unsetenv("http_proxy");
  auto request = proxy.answer("HTTP/1.1 204 Done\r\n\r\n");
  EXPECT_EQ(fetch({.url = closed.url, .timeout = 60s, .proxy = proxy.url}).value().status, 204);
  EXPECT_THAT(request.get(), HasSubstr("GET " + closed.url));
}

TEST(Http, RefusesWhatItShouldNotSendOrHold) {
  Listener server;
  EXPECT_THAT(fetch({.url = server.url, .headers = {{"A", "1\r\nB: 2"}}}).error().message,
              HasSubstr("line break"));
  EXPECT_THAT(fetch({.method = "GET /", .url = server.url}).error().message, HasSubstr("method"));
  [[maybe_unused]] const auto served = server.answer("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n12345");
  EXPECT_THAT(fetch({.url = server.url, .timeout = 60s, .max_response_bytes = 4}).error().message,
              HasSubstr("over 4"));
}

TEST(Http, ErrorsShowNoSecretOfTheUrl) {
  const Listener closed(false);
  const auto url = "http://user:secret@" + closed.url.substr(7) + "/secret?secret";
  EXPECT_THAT(fetch({.url = url}).error().message, Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace etcd_agent::client
