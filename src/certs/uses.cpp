#include "uses.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>

#include "leaves.hpp"

namespace etcd_agent::certs {
namespace {

// By the mode alone. An access list may say otherwise, and gets the benefit of the doubt.
bool permits(const Path& path, const host::Account& account, mode_t others_bit) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || account.owner.user == 0 ||
      ::getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0) {
    return true;
  }
  const bool in_group = status.st_gid == account.owner.group || contains(account.groups, status.st_gid);
  const unsigned shift = status.st_uid == account.owner.user ? 6 : in_group ? 3 : 0;
  return (status.st_mode & (others_bit << shift)) != 0;
}

}  // namespace

std::vector<Use> probe_uses(const config::Config& config) {
  const config::Tls& tls = config.tls;
  std::vector<Use> uses;
  if (tls.client.cert_file.empty() || std::ranges::none_of(config.etcd.client_urls, &Url::secure)) {
    return uses;
  }
  const Path client_ca = tls.client.require_client_certs ? tls.client.ca_file : Path();
  Use& server =
      uses.emplace_back("server", tls.client.cert_file, tls.client.key_file, tls.agent_ca_file, client_ca);
  if (const auto url = parse_url(config.endpoint().url); url && url->secure && !url->is_wildcard()) {
    server.names.push_back(url->host);
  }
  if (!tls.agent_cert_file.empty()) {
    uses.push_back({"agent", tls.agent_cert_file, tls.agent_key_file, client_ca, {}, {}, Severity::broken});
  }
  return uses;
}

std::vector<Use> all_uses(const config::Config& config) {
  std::vector<Use> uses = probe_uses(config);
  const config::Transport& peer = config.tls.peer;
  if (!peer.cert_file.empty() && std::ranges::any_of(config.etcd.peer_urls, &Url::secure)) {
    uses.emplace_back("peer", peer.cert_file, peer.key_file, peer.ca_file, peer.ca_file);
  }
  for (const Leaf& leaf : leaves_of(config)) {
    if (std::ranges::count(uses, leaf.cert_file, &Use::cert_file) == 0 && is_present(leaf.cert_file)) {
      uses.push_back(
          {leaf.role, leaf.cert_file, leaf.key_file, trust_file(config.tls.dir), {}, {}, Severity::warning});
    }
  }
  return uses;
}

std::vector<Path> surveyed_files(const config::Config& config) {
  std::vector<Path> files{config.tls.dir};
  for (const Use& use : all_uses(config)) {
    for (const Path& file : {use.cert_file, use.key_file, use.ca_file, use.etcd_ca_file}) {
      if (!file.empty() && !contains(files, file)) {
        files.push_back(file);
      }
    }
  }
  return files;
}

std::optional<Path> barrier_to(const Path& file, const host::Account& account) {
  for (Path above = file.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (!permits(above, account, S_IXOTH)) {
      return above;
    }
  }
  return permits(file, account, S_IROTH) ? std::nullopt : std::optional(file);
}

}  // namespace etcd_agent::certs
