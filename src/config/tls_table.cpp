#include "tables.hpp"

namespace etcd_agent::config {
namespace {

// `side` is "client" or "peer". An https listener whose files are not named uses `stem`'s in tls.dir.
Transport read_transport(Reader& in, const Config& config, const std::string& side, const std::string& stem,
                         const std::vector<Url>& urls) {
  const std::string table = "tls." + side + ".";
  Transport transport;
  in.read(table + "auto_tls", transport.auto_tls);
  if (std::ranges::any_of(urls, &Url::secure) && !transport.auto_tls && !in.has(table + "cert_file")) {
    const Path& dir = config.tls.dir;
    transport = {
        .cert_file = dir / (stem + ".crt"), .key_file = dir / (stem + ".key"), .ca_file = dir / "ca.crt"};
  }
  in.read(table + "cert_file", transport.cert_file);
  in.read(table + "key_file", transport.key_file);
  in.read(table + "ca_file", transport.ca_file);
  transport.require_client_certs = !transport.ca_file.empty();
  in.read(table + "require_client_certs", transport.require_client_certs);

  if (transport.cert_file.empty() != transport.key_file.empty()) {
    in.reject(table + (transport.cert_file.empty() ? "key_file" : "cert_file"),
              "set both cert_file and key_file");
  }
  if (transport.auto_tls && !transport.cert_file.empty()) {
    in.reject(table + "auto_tls", "cannot go with cert_file. Remove one");
  }
  if (transport.require_client_certs && transport.ca_file.empty()) {
    in.reject(table + "require_client_certs", "needs ca_file, to check the certificates against");
  }
  for (const Url& url : urls) {
    if (!url.is_loopback() && !(url.secure && transport.require_client_certs) &&
        !config.etcd.allow_insecure) {
      in.reject("etcd." + side + "_urls",
                fmt::format("anyone who can reach {} could read and change everything. Use https with client "
                            "certificates, or set etcd.allow_insecure = true",
                            url.text()));
    }
  }
  return transport;
}

// So that one file serves the sites of a template that has TLS as a switch.
void apply_tls_disabled(Reader& in, Config& config) {
  bool disabled = false;
  in.read("tls.disabled", disabled);
  for (auto& [name, url] : config.cluster.members) {
    url.secure = url.secure && !disabled;
  }
  Etcd& etcd = config.etcd;
  for (auto* urls :
       {&etcd.client_urls, &etcd.peer_urls, &etcd.advertise_client_urls, &etcd.advertise_peer_urls}) {
    for (Url& url : *urls) {
      url.secure = url.secure && !disabled;
    }
  }
}

// The daemon reads these, and must never wait for the volume.
void keep_secrets_off_volume(Reader& in, const Config& config) {
  for (const auto& [key, value] : config.settings) {
    if (key == "tls.dir" ||
        ((key.starts_with("tls.") || key.starts_with("auth.")) && key.ends_with("_file"))) {
      reject_on_volume(in, config, key, Path(value.text).lexically_normal());
    }
  }
}

}  // namespace

void read_tls(Reader& in, Config& config) {
  Tls& tls = config.tls;
  tls.dir = config.file.parent_path() / "pki";
  in.read("tls.dir", tls.dir);
  apply_tls_disabled(in, config);
  tls.client = read_transport(in, config, "client", "server", config.etcd.client_urls);
  tls.peer = read_transport(in, config, "peer", "peer", config.etcd.peer_urls);

  if (tls.client.require_client_certs) {
    const bool named = in.has("tls.client.cert_file");
    tls.agent_cert_file = named ? tls.client.cert_file : tls.dir / "client.crt";
    tls.agent_key_file = named ? tls.client.key_file : tls.dir / "client.key";
  }
  in.read("tls.agent.cert_file", tls.agent_cert_file);
  in.read("tls.agent.key_file", tls.agent_key_file);
  if (in.has("tls.agent.cert_file") != in.has("tls.agent.key_file")) {
    in.reject(in.has("tls.agent.key_file") ? "tls.agent.key_file" : "tls.agent.cert_file",
              "set both cert_file and key_file");
  }
  // With no CA to go by, the agent expects the very certificate that etcd was given.
  tls.agent_ca_file = tls.client.ca_file.empty() ? tls.client.cert_file : tls.client.ca_file;
  in.read("tls.agent.ca_file", tls.agent_ca_file);
  read_issuing(in, tls.issuing);
  keep_secrets_off_volume(in, config);

  in.read("auth.user", config.auth.user);
  in.read("auth.password_file", config.auth.password_file);
  if (config.auth.user.empty() != config.auth.password_file.empty()) {
    in.reject(config.auth.user.empty() ? "auth.password_file" : "auth.user",
              "set both user and password_file");
  }
}

}  // namespace etcd_agent::config
