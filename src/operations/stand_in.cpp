#include "stand_in.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/quota.hpp"
#include "etcd_agent/flags/flags.hpp"

namespace etcd_agent::operations {
namespace {

constexpr Duration stand_in_patience = 10min;

// These would reach the real etcd's ports or log, or change the history under a comparison.
constexpr std::array flags_left_out{"--listen-",
                                    "--log-outputs=", "--enable-log-rotation=", "--auto-compaction-"};

Result<std::array<std::uint16_t, 2>> two_spare_ports() {
  std::array<Fd, 2> sockets;
  std::array<std::uint16_t, 2> ports{};
  for (std::size_t i = 0; i < ports.size(); ++i) {
    sockets.at(i) = Fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(sockets.at(i).get(), generic, size) != 0 ||
        ::getsockname(sockets.at(i).get(), generic, &size) != 0) {
      return fail_errno("cannot find a spare port on loopback");
    }
    ports.at(i) = ntohs(address.sin_port);
  }
  return ports;
}

std::string why_stand_in_ended(const host::Finished& finished) {
  const auto said = lines(finished.errors);
  const auto telling = std::ranges::find_if(said, [](std::string_view line) {
    return line.contains(R"("level":"fatal")") || line.starts_with("panic:") ||
           line.starts_with("flag provided");
  });
  const std::string_view line = telling != said.end() ? *telling : said.empty() ? "" : said.back();
  return fmt::format("it {}{}{}", finished.exit.text(), line.empty() ? "" : ": ",
                     one_line(line.substr(0, std::min<std::size_t>(line.find(R"(,"stacktrace")"), 500))));
}

}  // namespace

Result<> check_settled(client::Etcd& etcd, const Path& data_dir, Version version) {
  const auto not_yet = [](const client::CallError& error) {
    const bool lasting = error.kind == client::Failure::tls || error.kind == client::Failure::auth;
    return std::unexpected(Error{error.message, lasting ? 0 : EAGAIN});
  };
  const auto status = etcd.status(2s);
  if (!status) {
    return not_yet(status.error());
  }
  if (TRY(parse_version(status->version)).series() != version.series()) {
    return fail("it serves as version {}", one_line(status->version));
  }
  if (const auto alarms = etcd.alarms(10s); !alarms) {
    return not_yet(alarms.error());
  }
  if (const auto in_db = datadir::read_cluster_version(data_dir);
      !in_db || in_db->series() != version.series()) {
    return std::unexpected(Error{"it has not raised the cluster version", EAGAIN});
  }
  return {};
}

Result<StandIn> StandIn::start(const config::Config& config, const datadir::Binary& binary,
                               const Path& data_dir) {
  Strings flags = TRY(flags::render(config, {.version = binary.version,
                                             .data_dir = data_dir,
                                             .default_quota = datadir::default_quota(config, data_dir)}));
  std::erase_if(flags, [](const std::string& flag) {
    return std::ranges::any_of(flags_left_out,
                               [&](std::string_view prefix) { return flag.starts_with(prefix); });
  });
  TRY(datadir::hand_to_etcd(config, data_dir));

  config::Endpoint endpoint = config.endpoint();
  const bool secure = endpoint.url.starts_with("https:");
  for (int attempt = 1;; ++attempt) {
    const auto [client_port, peer_port] = TRY(two_spare_ports());
    host::Command command{.arguments = {binary.path},
                          .environment = config.service.environment,
                          .account = TRY(datadir::etcd_account(config))};
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
    command.arguments.push_back("--listen-client-urls=" + Url{secure, "127.0.0.1", client_port}.text());
    command.arguments.push_back("--listen-peer-urls=" +
                                Url{config.etcd.peer_urls.front().secure, "127.0.0.1", peer_port}.text());
    // Given the wildcard, the client goes through loopback and expects no name in the certificate.
    endpoint.url = Url{secure, "0.0.0.0", client_port}.text();
    StandIn stand_in(TRY(host::CapturedChild::spawn(std::move(command))), endpoint);

    const Instant deadline = now() + stand_in_patience;
    while (!wait_readable(stand_in.child_.child().fd(), now() + 25ms)) {
      const auto settled = check_settled(stand_in.etcd_, data_dir, binary.version);
      if (settled) {
        return stand_in;
      }
      if (settled.error().number != EAGAIN || now() > deadline) {
        return fail("etcd {} does not work on the data: {}", binary.version.text(), settled.error().message);
      }
    }
    const host::Finished finished = stand_in.child_.finish(deadline);
    if (attempt == 3 || !finished.errors.contains("address already in use")) {
      return fail("etcd {} does not start on the data: {}", binary.version.text(),
                  why_stand_in_ended(finished));
    }
  }
}

Result<> StandIn::stop() {
  child_.child().signal(SIGTERM);
  const host::Finished finished = child_.finish(now() + stand_in_patience);
  if (finished.timed_out || (!finished.exit.ok() && finished.exit.signal != SIGTERM)) {
    return fail("etcd did not stop in good order: {}", why_stand_in_ended(finished));
  }
  return {};
}

}  // namespace etcd_agent::operations
