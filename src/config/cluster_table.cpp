#include <set>

#include "tables.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::size_t largest_cluster = 9;

void read_members(Reader& in, Cluster& cluster) {
  std::map<std::string, std::string> listed;
  in.read("cluster.members", listed);
  std::set<std::string> urls;
  for (const auto& [name, text] : listed) {
    const std::string key = "cluster.members." + name;
    const auto url = parse_url(text);
    if (!url) {
      in.reject(key, url.error().message);
    } else if (name.empty() || name.find_first_of(",= ") != std::string::npos) {
      in.reject(key, "a member's name holds no comma, space or equals sign");
    } else if (url->is_wildcard() || !urls.insert(url->text()).second) {
      in.reject(key, "give each member an address of its own, at which the others reach it");
    } else {
      cluster.members[name] = *url;
    }
  }
  if (listed.size() > largest_cluster) {
    in.reject("cluster.members." + listed.rbegin()->first,
              fmt::format("a cluster has at most {} members", largest_cluster));
  }
}

}  // namespace

// Before the URLs of [etcd] are read, since this host's entry is their default.
void read_cluster(Reader& in, Config& config) {
  Cluster& cluster = config.cluster;
  read_members(in, cluster);
  in.read("cluster.bootstrap", cluster.bootstrap);
  if (cluster.members.contains(config.etcd.name)) {
    Url listen = cluster.members.at(config.etcd.name);
    listen.host = listen.is_address() || listen.is_loopback() ? listen.host : "0.0.0.0";
    config.etcd.peer_urls = {listen};
  } else if (!cluster.members.empty()) {
    in.reject("etcd.name",
              fmt::format("cluster.members has no \"{}\". Set this host's name there", config.etcd.name));
  }
}

void fit_urls_to_cluster(Reader& in, Config& config) {
  Etcd& etcd = config.etcd;
  if (!config.cluster.members.contains(etcd.name)) {
    return;
  }
  const Url& own = config.cluster.members.at(etcd.name);
  if (in.has("etcd.advertise_peer_urls") && etcd.advertise_peer_urls != std::vector{own}) {
    in.reject("etcd.advertise_peer_urls", "differs from this host's entry in cluster.members. Remove it");
  }
  etcd.advertise_peer_urls = {own};
  if (!own.is_loopback() && std::ranges::all_of(etcd.advertise_client_urls, &Url::is_loopback)) {
    in.reject("etcd.client_urls", "the other members' agents need a client URL that they can reach. Add one");
  }
}

}  // namespace etcd_agent::config
