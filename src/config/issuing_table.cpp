#include "tables.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::size_t most_certificate_names = 100;

void read_magnum(Reader& in, Signer& signer) {
  const std::string table = "tls.magnum.";
  Magnum magnum;
  read_http_url(in, table + "url", magnum.url);
  read_http_url(in, table + "auth_url", magnum.auth_url);
  in.read_word(table + "cluster_uuid", magnum.cluster_uuid);
  in.read_word(table + "ca_cert_type", magnum.ca_cert_type);
  in.read(table + "user_id", magnum.user_id);
  in.read(table + "trust_id", magnum.trust_id);
  Strings password;  // not as text, whose error would show it
  in.read(table + "password", password);
  magnum.password = join(password, "");
  read_server_trust(in, table, magnum.trust);

  const Strings needed{"url", "cluster_uuid", "auth_url", "user_id", "password", "trust_id"};
  if (std::ranges::none_of(needed, [&](const std::string& key) { return in.has(table + key); })) {
    return;
  }
  for (const std::string& key : needed) {
    if (!in.has(table + key)) {
      in.reject(table + key, "is missing. Magnum needs " + join(needed, ", "));
    }
  }
  if (!signer.command.empty()) {
    in.reject("tls.signer.command", "cannot go with [tls.magnum]. Remove one");
  }
  signer.magnum = std::move(magnum);
}

void read_extra_names(Reader& in, Strings& names) {
  Strings given;
  in.read("tls.extra_names", given);
  for (const std::string& entry : given) {
    const std::string name(trim(entry));
    if (name.empty()) {
      continue;  // as from a parameter that this site leaves empty
    }
    const std::string star = name.starts_with("*.") ? "*." : "";
    const bool bare_ipv6 = name.contains(':') && !name.starts_with('[');
    const auto url = parse_url("https://" + (bare_ipv6 ? "[" + name + "]" : name.substr(star.size())) + ":1");
    if (url) {
      names.push_back(star + url->host);
    } else {
      in.reject("tls.extra_names", fmt::format("\"{}\" is neither a host name nor an address", name));
    }
  }
}

void read_client_names(Reader& in, Strings& clients) {
  in.read("tls.clients", clients);
  for (const std::string& name : clients) {
    constexpr std::size_t longest_common_name = 64;
    if (name.empty() || name.size() > longest_common_name || name.starts_with('.') ||
        lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-@:") != name.npos) {
      in.reject("tls.clients", fmt::format("\"{}\" must be up to 64 letters, digits and \"._-@:\"", name));
    }
  }
}

}  // namespace

void read_issuing(Reader& in, Issuing& issuing) {
  read_extra_names(in, issuing.extra_names);
  read_client_names(in, issuing.clients);
  if (std::max(issuing.extra_names.size(), issuing.clients.size()) > most_certificate_names) {
    in.reject(issuing.clients.size() > most_certificate_names ? "tls.clients" : "tls.extra_names",
              fmt::format("may list at most {}", most_certificate_names));
  }
  in.choose("tls.key_type", issuing.key_type, {"ecdsa", "rsa-2048", "rsa-4096"});
  in.read("tls.validity", issuing.validity, 2s);
  in.read("tls.ca_validity", issuing.ca_validity, 2s);
  in.read("tls.renew", issuing.renew);
  issuing.renew_before = issuing.validity / 4;
  in.read("tls.renew_before", issuing.renew_before, 1s);
  if (issuing.renew_before >= issuing.validity) {
    in.reject("tls.renew_before", "must be less than tls.validity");
  }
  issuing.warn_before = std::min(issuing.warn_before, issuing.renew_before / 2);
  in.read("tls.warn_before", issuing.warn_before);

  in.read_command("tls.signer.command", issuing.signer.command);
  in.read("tls.signer.timeout", issuing.signer.timeout, 1ms);
  in.read("tls.signer.retry_for", issuing.signer.retry_for);
  read_magnum(in, issuing.signer);
}

}  // namespace etcd_agent::config
