#include "private_etcd.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <csignal>

#include "etcd_agent/host/child.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {
namespace {

// Only a bound on a hang: a large db on a busy disk takes minutes at idle priority.
constexpr Duration longest_private_run = 1h;

Result<> run_etcd_until(const datadir::Binary& binary, const Path& data_dir,
                        const std::map<std::string, std::string>& environment,
                        const std::function<bool()>& done) {
  // etcd 3.4 takes only socket names of the form host:port, relative to where it runs.
  auto etcd = TRY(host::CapturedChild::spawn(
      {.arguments = {"env", "--chdir", data_dir, binary.path, "--data-dir=.", "--logger=zap",
                     "--log-level=error", "--listen-client-urls=unix://client:0",
                     "--advertise-client-urls=unix://client:0", "--listen-peer-urls=unix://peer:0",
                     "--initial-advertise-peer-urls=unix://peer:0", "--enable-grpc-gateway=false",
                     "--quota-backend-bytes=-1", "--heartbeat-interval=10", "--election-timeout=100"},
       .environment = environment,
       .inherit_environment = false}));
  const Instant deadline = now() + longest_private_run;
  bool arrived = false;
  while (!arrived && now() < deadline && !wait_readable(etcd.child().fd(), now() + 10ms)) {
    arrived = done();
  }
  etcd.child().signal(SIGKILL);
  const host::Finished finished = etcd.finish(deadline);
  for (const char* name : {"client:0", "peer:0"}) {
    TRY(remove_file(data_dir / name));
  }
  if (arrived) {
    return {};
  }
  const auto said = lines(finished.errors);
  return fail("etcd {} {}: {}", binary.version.text(), finished.exit.text(),
              said.empty() ? "it said nothing" : one_line(said.front().substr(0, 400)));
}

}  // namespace

Result<> prove_etcd_starts(const datadir::Binary& binary, const Path& data_dir) {
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Given only the family, the kernel chooses an abstract name.
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (!socket || ::bind(socket.get(), generic, sizeof address.sun_family) != 0 ||
      ::getsockname(socket.get(), generic, &size) != 0) {
    return fail_errno("cannot make a socket for etcd to report to");
  }
  return run_etcd_until(binary, data_dir, {{"NOTIFY_SOCKET", std::string("@") + &address.sun_path[1]}}, [&] {
    std::array<char, 64> message{};
    return ::recv(socket.get(), message.data(), message.size() - 1, 0) > 0 &&
           std::string_view(message.data()).starts_with("READY=1");
  });
}

Result<store::Replay> replay_wal(const datadir::Binary& binary, const Path& data_dir,
                                 const std::vector<store::WalSegment>& wal, const store::Member& member) {
  const store::Replay replay = TRY(store::prepare_replay(data_dir, wal, member, binary.version));
  TRY(run_etcd_until(binary, data_dir, {}, [&] { return store::replay_is_done(data_dir); }));
  TRY(store::finish_replay(data_dir, replay));
  for (const Path& directory : {store::wal_dir(data_dir), store::snap_dir(data_dir)}) {
    const auto files = TRY(list_directory(directory));
    for (const Path& file : files) {
      if (file != store::db_file(data_dir)) {
        TRY(remove_file(file));
      }
    }
  }
  return replay;
}

}  // namespace etcd_agent::operations
