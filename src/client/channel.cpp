#include "channel.hpp"

#include <fmt/format.h>

#include <charconv>
#include <protozero/pbf_writer.hpp>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/protobuf.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::client {
namespace {

constexpr int grpc_permission_denied = 7;
constexpr int grpc_unavailable = 14;
constexpr int grpc_unauthenticated = 16;
constexpr std::size_t max_unary_bytes = std::size_t{1} << 30U;
constexpr std::size_t max_password_bytes = 4096;

std::string framed(std::string_view message) {
  std::string frame(1, '\0');
  for (const unsigned shift : {24U, 16U, 8U, 0U}) frame += static_cast<char>(message.size() >> shift);
  return frame.append(message);
}

std::string percent_decoded(const std::string& text) {
  const Handle<char, curl_free> plain(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr));
  return plain ? plain.get() : text;
}

Reply<std::string> read_password(const std::filesystem::path& file) {
  auto text = read_file(file, max_password_bytes);
  if (!text)
    return failure(Failure::auth, fmt::format("cannot read etcd's password: {}", text.error().message));
  if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  while (text->ends_with('\n') || text->ends_with('\r')) text->pop_back();
  return std::move(*text);
}

// A password may really end in a space, so what an editor may have added is pointed out and not removed.
std::string_view doubt_about(std::string_view password) {
  if (password.empty()) return ". The password file is empty";
  if (password.contains('\0')) return ". The password file is UTF-16; save it as UTF-8";
  if (password.contains('\n')) return ". The password file has more than one line; remove the others";
  return trim(password) == password ? ""
                                    : ". The password file has a space around the password, which counts";
}

}  // namespace

std::optional<std::size_t> frame_length(std::string_view bytes) {
  if (bytes.size() < frame_prefix_bytes) return std::nullopt;
  std::size_t length = 0;
  for (const char byte : bytes.substr(1, 4)) length = length << 8U | static_cast<unsigned char>(byte);
  return length;
}

CallError server_error(int code, std::string_view message) {
  Failure kind = Failure::server;
  if (code == grpc_permission_denied || code == grpc_unauthenticated ||
      message.contains("permission denied") || message.contains("invalid auth token") ||
      message.contains("user name is empty") || message.contains("authentication failed") ||
      message.contains("revision of auth store is old") || message.contains("revision in header is old") ||
      message.contains("user name not found") || message.contains("user not found")) {
    kind = Failure::auth;
  } else if (message.contains("no leader")) {
    kind = Failure::no_leader;
  } else if (message.contains("has been compacted")) {
    kind = Failure::compacted;
  } else if (message.contains("server stopped") ||
             (code == grpc_unavailable && !message.contains("etcdserver:"))) {
    kind = Failure::unreachable;
  }
  return {kind, fmt::format("etcd answered: {}", message)};
}

std::unexpected<CallError> malformed_answer() {
  return failure(Failure::server, "etcd's answer is not a well-formed gRPC message");
}

Reply<> outcome(const Transfer& transfer) {
  const auto& response = transfer.response();
  const auto status = response.header("grpc-status");
  if (!status) {
    if (response.header("content-type").value_or("").starts_with("application/grpc")) {
      return failure(Failure::unreachable, "etcd ended the call without a status");
    }
    return failure(Failure::server,
                   fmt::format("the server answered with HTTP {}, not gRPC", response.status));
  }
  if (*status == "0") return {};
  int code = 0;
  std::from_chars(status->data(), status->data() + status->size(), code);
  return std::unexpected(server_error(
      code, percent_decoded(response.header("grpc-message").value_or("gRPC status " + *status))));
}

Reply<> Channel::open(Transfer& transfer, const Call& call) const {
  HttpRequest request = request_to(endpoint_, fmt::format("/etcdserverpb.{}", call.method));
  request.method = "POST";
  request.headers = {{"content-type", "application/grpc"}, {"te", "trailers"}};
  request.body = framed(call.request);
  if (has_token()) request.headers.emplace_back("token", token_);
  if (call.needs_leader) request.headers.emplace_back("hasleader", "true");
  return transfer.start(request, Transfer::Protocol::http2);
}

Reply<std::string> Channel::exchange(const Call& call, Instant deadline) {
  auto done = open(transfer_, call);
  if (done) done = transfer_.finish(deadline, max_unary_bytes);
  if (!done || !keep_) transfer_.disconnect();
  if (done) done = outcome(transfer_);
  if (!done) return std::unexpected(done.error());
  const auto body = transfer_.unread();
  const auto length = frame_length(body);
  if (!length || *length != body.size() - frame_prefix_bytes) return malformed_answer();
  std::string message(body.substr(frame_prefix_bytes));
  transfer_.consume(body.size());
  transfer_.shrink();
  return message;
}

Reply<std::string> Channel::unary(const Call& call, Timeout timeout) {
  const auto deadline = now() + timeout;
  return with_login(deadline, [&] { return exchange(call, deadline); });
}

void Channel::keep_connection(bool keep) {
  keep_ = keep;
  if (!keep) transfer_.disconnect();
}

void Channel::save_handshakes() {
  keep_ = endpoint_.url.starts_with("https:");
  transfer_.reuse_connection_for(handshake_period);
}

bool Channel::login_may_help(const CallError& error) const {
  // Checking a password costs etcd about 0.1 s of CPU, and a new token brings no new permission.
  return error.kind == Failure::auth && !endpoint_.user.empty() &&
         !(has_token() && error.message.contains("permission denied"));
}

Reply<> Channel::log_in(Instant deadline) {
  token_.clear();
  const auto password = read_password(endpoint_.password_file);
  if (!password) return std::unexpected(password.error());
  const std::size_t password_hash = std::hash<std::string>()(*password);
  const bool same_password = rejection_ && rejection_->password_hash == password_hash;
  if (same_password && now() < rejection_->until) return std::unexpected(rejection_->error);
  std::string request;
  protozero::pbf_writer writer(request);
  writer.add_string(1, endpoint_.user);
  writer.add_string(2, *password);
  const auto reply = exchange({"Auth/Authenticate", request, true}, deadline);
  if (!reply) {
    const auto& error = reply.error();
    if (error.message.contains("authentication is not enabled")) return {};
    // etcd has just answered the call that led here, so this silence is not a hang.
    CallError failed(error.kind == Failure::silent ? Failure::auth : error.kind,
                     fmt::format("cannot log in to etcd as {}: {}", endpoint_.user, error.message));
    if (error.message.contains("authentication failed")) {
      failed.message += doubt_about(*password);
      const Duration pause = same_password ? std::min<Duration>(2 * rejection_->pause, 30s) : 1s;
      rejection_ = Rejection{password_hash, failed, pause, now() + pause};
    }
    return std::unexpected(std::move(failed));
  }
  rejection_.reset();
  const bool parsed = for_each_field(*reply, [&](const Field& field) {
    if (field.tag == 2) token_ = field.bytes;
  });
  if (!parsed) return malformed_answer();
  return {};
}

}  // namespace etcd_agent::client
