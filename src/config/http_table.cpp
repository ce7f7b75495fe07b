#include "tables.hpp"

namespace etcd_agent::config {
namespace {

// "ADDRESS:PORT". As in Go, ":PORT" is every address.
Result<Url> parse_listen(std::string_view text, bool secure) {
  const std::string scheme = secure ? "https://" : "http://";
  text.remove_prefix(text.starts_with(scheme) ? scheme.size() : 0);
  auto url = parse_url(fmt::format("{}{}{}", scheme, text.starts_with(':') ? "0.0.0.0" : "", text));
  if (url && url->host == "localhost") {
    url->host = "127.0.0.1";
  }
  if (!url || !url->is_address()) {
    return fail("must be an address and a port, like \"127.0.0.1:8080\" or \"[::1]:8080\"");
  }
  return url;
}

}  // namespace

void read_http(Reader& in, Config& config) {
  Http& http = config.http;
  for (const auto& [key, path] : {std::pair{"http.cert_file", &http.cert_file},
                                  {"http.key_file", &http.key_file},
                                  {"http.ca_file", &http.ca_file},
                                  {"metrics.textfile", &config.metrics.textfile}}) {
    in.read(key, *path);
    if (!path->empty()) {
      reject_on_volume(in, config, key, *path);
    }
  }
  if (http.cert_file.empty() != http.key_file.empty()) {
    in.reject(http.cert_file.empty() ? "http.key_file" : "http.cert_file", "set both cert_file and key_file");
  }
  if (!http.ca_file.empty() && http.cert_file.empty()) {
    in.reject("http.ca_file", "client certificates need https. Set cert_file and key_file too");
  }

  std::string listen;
  in.read("http.listen", listen);
  if (!listen.empty()) {
    if (const auto url = parse_listen(trim(listen), !http.cert_file.empty())) {
      http.listen = *url;
    } else {
      in.reject("http.listen", url.error().message);
    }
  }
  in.read("http.max_connections", http.max_connections, 4, 256);
  in.read("http.idle_timeout", http.idle_timeout, 100ms);

  in.read("metrics.interval", config.metrics.interval, 100ms);
  if (!config.metrics.textfile.empty() && config.metrics.textfile.extension() != ".prom") {
    in.reject("metrics.textfile", "the node exporter reads only files named *.prom. End the name so");
  }
}

}  // namespace etcd_agent::config
