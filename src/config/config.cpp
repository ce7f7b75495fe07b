#include "etcd_agent/config/config.hpp"

#include "etcd_agent/config/keys.hpp"
#include "parameters.hpp"
#include "tables.hpp"

namespace etcd_agent::config {
namespace {

void read_tables(Reader& in, Config& config) {
  read_instance(in, config);
  read_etcd(in, config);
  read_host(in, config);
  read_tls(in, config);
  read_outbound(in, config);
  read_http(in, config);
  read_supervision(in, config);
  read_backup(in, config);
  read_integrity(in, config);
  read_offsite(in, config);
  read_upkeep(in, config);
}

}  // namespace

std::vector<Url> Etcd::listen_urls() const {
  std::vector<Url> urls = client_urls;
  urls.insert(urls.end(), peer_urls.begin(), peer_urls.end());
  return urls;
}

Endpoint Config::endpoint() const {
  // A loopback URL answers for this host alone, and outlasts a floating address.
  const auto local = std::ranges::find_if(etcd.client_urls, &Url::is_loopback);
  // A wildcard is left as it is: the client reaches it through loopback, and expects no name of it.
  return endpoint_at(local == etcd.client_urls.end() ? etcd.client_urls.front() : *local);
}

Endpoint Config::endpoint_at(const Url& url) const {
  Endpoint endpoint{.url = url.text(), .user = auth.user, .password_file = auth.password_file};
  if (url.secure) {
    endpoint.ca_file = tls.agent_ca_file;
    endpoint.cert_file = tls.agent_cert_file;
    endpoint.key_file = tls.agent_key_file;
    endpoint.verify_server = !tls.client.auto_tls;
  }
  return endpoint;
}

Path Config::data_dir() const {
  return data.dir.empty() ? data.base_dir / data.software_version / (etcd.name + ".etcd") : data.dir;
}

std::string Config::where(const std::string& key) const {
  return fmt::format("{}: {}", settings.contains(key) ? settings.at(key).origin : file.native(), key);
}

Result<Config> interpret(Settings settings, const Path& file) {
  Config config{.file = file, .settings = std::move(settings)};
  Reader in(config);
  read_tables(in, config);
  TRY(in.finish());
  return config;
}

Strings every_key() {
  Config config{.settings = {{"hooks.NAME.command", {.text = "true"}}}};
  Reader in(config);
  read_tables(in, config);
  read_parameter_sources(in);
  Strings keys = in.known_keys();
  std::erase(keys, instance_key);
  std::ranges::copy(in.open_tables(), std::back_inserter(keys));
  std::ranges::sort(keys);
  return keys;
}

Site salvage_site(const Path& file, const std::string& instance) {
  Config config{.settings = salvage_settings(file), .site = site_of(instance)};
  Reader in(config);
  read_site(in, config.site);
  return config.site;
}

Result<Config> load(const Path& file, const std::string& instance) {
  std::error_code ignored;
  const Path full = std::filesystem::absolute(file, ignored);
  Settings settings = TRY(resolve_parameters(TRY(read_settings(full))));
  settings.erase(std::string(instance_key));
  if (!instance.empty()) {
    settings[std::string(instance_key)] = {.text = instance, .origin = "--instance"};
  }
  return interpret(std::move(settings), full);
}

}  // namespace etcd_agent::config
