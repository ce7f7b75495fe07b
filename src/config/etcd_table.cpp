#include "tables.hpp"

namespace etcd_agent::config {
namespace {

void check_listeners(Reader& in, const std::string& key, const std::vector<Url>& urls) {
  for (const Url& url : urls) {
    if (!url.is_address() && url.host != "localhost") {
      in.reject(key, fmt::format(
                         "etcd listens on addresses, not names. Put the address of {} here, and the name in "
                         "the advertised URLs",
                         url.host));
    }
  }
}

}  // namespace

void read_etcd(Reader& in, Config& config) {
  Etcd& etcd = config.etcd;
  in.read_word("etcd.name", etcd.name);
  read_cluster(in, config);
  in.read("etcd.binary", etcd.binary);
  in.read("etcd.client_urls", etcd.client_urls);
  in.read("etcd.peer_urls", etcd.peer_urls);
  etcd.advertise_client_urls = etcd.client_urls;
  etcd.advertise_peer_urls = etcd.peer_urls;
  in.read("etcd.advertise_client_urls", etcd.advertise_client_urls);
  in.read("etcd.advertise_peer_urls", etcd.advertise_peer_urls);
  fit_urls_to_cluster(in, config);
  in.read("etcd.allow_insecure", etcd.allow_insecure);
  in.read("etcd.log_file", etcd.log_file);
  in.read("etcd.flags", etcd.flags);

  check_listeners(in, "etcd.client_urls", etcd.client_urls);
  check_listeners(in, "etcd.peer_urls", etcd.peer_urls);
  for (const Url& peer : etcd.peer_urls) {
    const auto collides = [&](const Url& client) {
      return client.port == peer.port &&
             (client.host == peer.host || client.is_wildcard() || peer.is_wildcard());
    };
    if (std::ranges::any_of(etcd.client_urls, collides)) {
      in.reject("etcd.peer_urls",
                fmt::format("port {} is also in etcd.client_urls. Choose another", peer.port));
    }
  }
}

}  // namespace etcd_agent::config
