// gRPC over a Transfer: framing, status codes and etcd's user authentication.
#pragma once

#include "etcd_agent/config/endpoint.hpp"
#include "transfer.hpp"

namespace etcd_agent::client {

inline constexpr std::size_t frame_prefix_bytes = 5;

// The length of the message that `bytes` starts with, if its prefix is there.
std::optional<std::size_t> frame_length(std::string_view bytes);
// What the trailers of a finished call say.
Reply<> outcome(const Transfer& transfer);
// Classifies an error that etcd sent; `code` is 0 where it sends only text.
CallError server_error(int code, std::string_view message);
std::unexpected<CallError> malformed_answer();

struct Call {
  std::string_view method;  // "KV/Range"
  std::string_view request;
  bool needs_leader = false;  // then etcd refuses at once, where it would wait for an election
};

class Channel {
 public:
  Channel(config::Endpoint endpoint, const Cancellation* cancellation)
      : endpoint_(std::move(endpoint)), cancellation_(cancellation), transfer_(cancellation) {}

  Reply<std::string> unary(const Call& call, Timeout timeout);
  Reply<> open(Transfer& transfer, const Call& call) const;

  // Runs `attempt`, and once more with a new token if etcd wants one. Logging in comes second because it
  // needs quorum, which a liveness probe must not.
  template <class Attempt>
  auto with_login(Instant deadline, Attempt&& attempt) -> decltype(attempt()) {
    auto reply = attempt();
    if (reply || !login_may_help(reply.error())) return reply;
    if (auto done = log_in(deadline); !done) return std::unexpected(done.error());
    return attempt();
  }

  void keep_connection(bool keep);
  void save_handshakes();
  [[nodiscard]] bool has_token() const { return !token_.empty(); }
  [[nodiscard]] const Cancellation* cancellation() const { return cancellation_; }

 private:
  Reply<std::string> exchange(const Call& call, Instant deadline);
  [[nodiscard]] bool login_may_help(const CallError& error) const;
  Reply<> log_in(Instant deadline);

  // A password that etcd has turned down. It is offered again ever more rarely.
  struct Rejection {
    std::size_t password_hash = 0;
    CallError error;
    Duration pause{};
    Instant until;
  };

  config::Endpoint endpoint_;
  const Cancellation* cancellation_;
  Transfer transfer_;
  std::string token_;
  std::optional<Rejection> rejection_;
  bool keep_ = false;
};

}  // namespace etcd_agent::client
