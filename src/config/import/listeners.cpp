// URLs and TLS.
#include "draft.hpp"

namespace etcd_agent::config {
namespace {

struct Side {
  std::string name;    // "client" or "peer"
  std::string prefix;  // of its TLS flags
  std::string advertise_flag;
};

// The order is kept: some programs use the first URL, and some the last.
Result<std::vector<Url>> take_urls(Setup& setup, const std::string& flag) {
  std::vector<Url> urls;
  const auto option = setup.take(flag);
  const std::string listed = option ? TRY(literal_value(*option)) : "";
  for (const std::string_view piece : split(listed, ',')) {
    const std::string_view text = trim(piece);
    if (!option || text.empty()) {
      continue;
    }
    if (text.starts_with("unix")) {
      setup.change(*option, fmt::format("{} is left out: the agent serves only http and https", text));
      continue;
    }
    urls.push_back(TRY(during(option->origin + ": " + option->key, parse_url(text))));
    if (urls.back().text() != text) {
      setup.change(*option, fmt::format("{} is written {}", text, urls.back().text()));
    }
  }
  return urls;
}

void set_urls(Draft& draft, const std::string& key, const std::vector<Url>& urls) {
  Strings texts;
  std::ranges::transform(urls, std::back_inserter(texts), &Url::text);
  if (!texts.empty()) {
    draft.set_list("etcd", key, texts);
  }
}

// A server's certificate may not be allowed to act as a client's, so one made for a client is better.
void choose_agent_certificate(Setup& setup, const Path& server_cert, const Surroundings& host, Draft& draft) {
  for (const char* stem : {"healthcheck-client", "etcd-client", "client"}) {
    const std::string path = server_cert.parent_path() / stem;
    if (!host.owner_of(path + ".crt").empty() && !host.owner_of(path + ".key").empty()) {
      draft.set("tls.agent", "cert_file", path + ".crt");
      draft.set("tls.agent", "key_file", path + ".key");
      setup.assume("tls.agent.cert_file", fmt::format("the agent will probe etcd with {}.crt", path));
      return;
    }
  }
  setup.assume("tls.agent.cert_file",
               fmt::format("the agent will probe etcd with {}. If that is for servers only, name a client's",
                           server_cert));
}

// Gives whether the listener demands certificates.
Result<bool> import_transport(Setup& setup, const Side& side, const Surroundings& host, Draft& draft) {
  const std::string table = "tls." + side.name;
  const auto cert = setup.take(side.prefix + "cert-file");
  const auto key = setup.take(side.prefix + "key-file");
  const auto trusted = setup.take(side.prefix + "trusted-ca-file");
  const auto ca = trusted ? trusted : setup.take(side.prefix + "ca-file");
  if (ca && !trusted) {
    setup.change(*ca, fmt::format("etcd 3.4 renamed it. It is now {}.ca_file", table));
  }
  for (const auto& [name, option] : {std::pair{"cert_file", cert}, {"key_file", key}, {"ca_file", ca}}) {
    if (option) {
      draft.set(table, name, TRY(literal_value(*option)));
    }
  }
  if (const auto automatic = setup.take(side.prefix + "auto-tls");
      automatic && TRY(switch_value(automatic))) {
    if (cert) {
      setup.drop(*automatic, "etcd ignores it when it has a certificate");
    } else {
      draft.set_plain(table, "auto_tls", "true");
    }
  }
  const auto demand = setup.take(side.prefix + "client-cert-auth");
  if (demand && TRY(switch_value(demand)) != ca.has_value()) {
    if (ca) {
      setup.change(*demand, "now true: with a trusted CA, etcd demanded certificates all the same");
    } else {
      setup.drop(*demand, fmt::format("there is no CA to check certificates against. Set {}.ca_file", table));
    }
  }
  if (ca && cert && side.name == "client") {
    choose_agent_certificate(setup, cert->value, host, draft);
  }
  return ca.has_value();
}

}  // namespace

Result<> import_listeners(Setup& setup, const Surroundings& host, Draft& draft) {
  Strings exposed;
  for (const Side& side :
       {Side{"client", "", "advertise-client-urls"}, Side{"peer", "peer-", "initial-advertise-peer-urls"}}) {
    const auto urls = TRY(take_urls(setup, "listen-" + side.name + "-urls"));
    const auto advertised = TRY(take_urls(setup, side.advertise_flag));
    set_urls(draft, side.name + "_urls", urls);
    if (side.name == "peer" && !setup.clustered && !std::ranges::all_of(urls, &Url::is_loopback)) {
      setup.assume("cluster.members",
                   "none. If `etcdctl member list` shows others, as it may on kubeadm's first node, list "
                   "them all there and set cluster.bootstrap = false");
    }
    if (advertised != urls) {
      set_urls(draft, "advertise_" + side.name + "_urls", advertised);
    }
    const bool demands_certificates = TRY(import_transport(setup, side, host, draft));
    for (const Url& url : urls) {
      if (!url.is_loopback() && !(url.secure && demands_certificates)) {
        exposed.push_back(url.text());
      }
    }
  }
  if (!exposed.empty()) {
    draft.set_plain("etcd", "allow_insecure", "true");
    setup.assume(
        "etcd.allow_insecure",
        fmt::format("true, to go on serving {} with no client certificates. Anyone who can reach that "
                    "can read and change everything",
                    join(exposed, " and ")));
  }
  return {};
}

}  // namespace etcd_agent::config
