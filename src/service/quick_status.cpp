// quick-status SOCKET COMMAND...: the init script's `status`, when the daemon has the answer ready.
// Otherwise it becomes COMMAND, which works it out. It uses libc alone, because loading the helper's
// libraries takes longer than all the rest.
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string_view>

namespace {

constexpr int lsb_unknown = 4;
constexpr int patience_ms = 200;

// The reply is the exit code's digit, a space and the line to print.
std::optional<int> print_daemons_answer(const char* socket_path) {
  constexpr std::string_view request = R"({"verb":"lsb-status"})";
  sockaddr_un address{.sun_family = AF_UNIX};
  std::strncpy(address.sun_path, socket_path, sizeof address.sun_path - 1);
  pollfd daemon{.fd = ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), .events = POLLIN};
  std::array<char, 4096> reply{};
  const bool answered =
      ::connect(daemon.fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::send(daemon.fd, request.data(), request.size(), MSG_NOSIGNAL) > 0 &&
      ::poll(&daemon, 1, patience_ms) == 1 && ::recv(daemon.fd, reply.data(), reply.size() - 1, 0) > 2 &&
      reply[0] >= '0' && reply[0] <= '9';
  if (!answered) {
    return std::nullopt;
  }
  std::puts(&reply[2]);
  return reply[0] - '0';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: quick-status SOCKET COMMAND...\n", stderr);
    return lsb_unknown;
  }
  if (const auto code = print_daemons_answer(argv[1])) {
    return *code;
  }
  ::execv(argv[2], &argv[2]);
  std::perror(argv[2]);
  return lsb_unknown;
}
