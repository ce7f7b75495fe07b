#include "control_server.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/control/socket.hpp"

namespace etcd_agent::daemon {
namespace {

// A request waits behind no more than this many others, even in a flood.
constexpr int longest_queue = 128;
constexpr std::size_t most_silent = 64;
constexpr std::size_t most_unanswered = 32;

void send_answer(const Fd& socket, const Result<Json>& answer) {
  const bool is_text = answer && answer->is_string();  // for a caller that cannot parse JSON
  const std::string text = is_text ? answer->get<std::string>()
                                   : json_text(answer ? *answer : Json{{"error", answer.error().message}});
  ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace

Result<> ControlServer::listen() {
  listener_ = TRY(control::bind_socket(path_, SOCK_SEQPACKET));
  if (::listen(listener_.get(), longest_queue) != 0) {
    return fail_errno("cannot listen on {}", path_);
  }
  await_clients();
  return {};
}

void ControlServer::await_clients() {
  accepting_ = loop_.on_readable(listener_.get(), [this] { accept(); });
}

Result<> ControlServer::admit_group(const std::string& group) const {
  const gid_t id = group.empty() ? ::getegid() : TRY(host::find_group(group));
  if (::chmod(path_.c_str(), 0600) != 0 || ::chown(path_.c_str(), -1, id) != 0 ||
      ::chmod(path_.c_str(), group.empty() ? 0600 : 0660) != 0) {
    return fail_errno("cannot give {} to its group", path_);
  }
  return {};
}

void ControlServer::accept() {
  auto socket =
      std::make_shared<Fd>(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!*socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) {  // short of something; trying again at once would spin
      accepting_ = loop_.after(100ms, [this] { await_clients(); });
    }
    return;
  }
  if (silent_.size() >= most_silent) {
    silent_.pop_front();
  }
  const auto connection = silent_.insert(silent_.end(), {.socket = socket});
  connection->request = loop_.on_readable(socket->get(), [this, connection] { serve(connection); });
  connection->patience = loop_.after(10s, [this, connection] { silent_.erase(connection); });
}

void ControlServer::serve(std::list<Connection>::iterator connection) {
  const std::shared_ptr<Fd> socket = connection->socket;
  silent_.erase(connection);
  std::string message(std::size_t{4096}, '\0');
  message.resize(read_some(socket->get(), message).value_or(0));

  const Reply reply = [socket](const Result<Json>& answer) {
    if (*socket) {
      send_answer(*socket, answer);
      *socket = Fd();
    }
  };
  const Json request = parse_json(message).value_or(Json());
  try {
    handler_(request.at("verb"), request, reply);
  } catch (const Json::exception&) {
    reply(fail("that is not a request"));
  }
  if (*socket) {
    note_unanswered(request.at("verb"), socket);
  }
}

// Each verb has its own places, so that a flood of reloads cannot take the answer from a stop.
void ControlServer::note_unanswered(const std::string& verb, const std::shared_ptr<Fd>& socket) {
  auto& waiting = unanswered_[verb];
  std::erase_if(waiting, [](const auto& each) { return each.expired() || !*each.lock(); });
  if (waiting.size() < most_unanswered) {
    waiting.push_back(socket);
    return;
  }
  send_answer(*socket, fail("the request is taken, but too many others are waiting for an answer. See "
                            "`etcd-agent status` for the outcome"));
  *socket = Fd();
}

}  // namespace etcd_agent::daemon
