#include "etcd_agent/flags/flags.hpp"

#include <array>
#include <map>

#include "values.hpp"

namespace etcd_agent::flags {
namespace {

using FlagMap = std::map<std::string, std::string>;

struct Owned {
  std::string_view names;
  std::string_view instead;
};

constexpr std::array owned_flags{
    Owned{"name", "Set etcd.name"},
    Owned{"data-dir wal-dir", "The data's place follows from [data]"},
    Owned{"listen-client-urls listen-client-http-urls advertise-client-urls listen-peer-urls "
          "initial-advertise-peer-urls",
          "Set the URLs in [etcd]"},
    Owned{"cert-file key-file trusted-ca-file client-cert-auth auto-tls", "Set it in [tls.client]"},
    Owned{"peer-cert-file peer-key-file peer-trusted-ca-file peer-client-cert-auth peer-auto-tls",
          "Set it in [tls.peer]"},
    Owned{"initial-cluster initial-cluster-state initial-cluster-token force-new-cluster discovery "
          "discovery-srv discovery-endpoints",
          "The agent decides when a cluster is new"},
    Owned{"config-file version help", "With it, etcd would ignore every other flag"},
    Owned{"unsafe-no-fsync", "With it, a power cut loses acknowledged writes"},
};

struct Removed {
  Version in;
  std::string_view names;
};

constexpr std::array removed_flags{
    Removed{{3, 5, 0}, "debug log-output log-package-levels"},
    Removed{{3, 6, 0},
            "enable-v2 experimental-enable-v2v3 proxy proxy-failure-wait proxy-refresh-interval "
            "proxy-dial-timeout proxy-write-timeout proxy-read-timeout"},
    Removed{{3, 7, 0}, "discovery-proxy"},
};

constexpr Version first_with_gates{3, 6, 0};
constexpr std::string_view experimental = "experimental-";

std::string_view gate_for(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> gates{{
      {"experimental-initial-corrupt-check", "InitialCorruptCheck"},
      {"experimental-compact-hash-check-enabled", "CompactHashCheck"},
      {"experimental-enable-lease-checkpoint", "LeaseCheckpoint"},
      {"experimental-enable-lease-checkpoint-persist", "LeaseCheckpointPersist"},
      {"experimental-stop-grpc-service-on-defrag", "StopGRPCServiceOnDefrag"},
      {"experimental-txn-mode-write-with-shared-buffer", "TxnModeWriteWithSharedBuffer"},
  }};
  const auto* gate = std::ranges::find(gates, name, [](const auto& entry) { return entry.first; });
  return gate == gates.end() ? "" : gate->second;
}

const Owned* owner_of(std::string_view name) {
  const auto* owned = std::ranges::find_if(
      owned_flags, [&](const Owned& entry) { return contains(words(entry.names), name); });
  return owned == owned_flags.end() ? nullptr : owned;
}

std::string url_list(const std::vector<Url>& urls, std::string_view each_after = "") {
  Strings texts;
  for (const Url& url : urls) {
    texts.push_back(std::string(each_after) + url.text());
  }
  return join(texts, ",");
}

std::string founders(const config::Config& config) {
  Strings entries;
  for (const auto& [name, url] : config.cluster.members) {
    entries.push_back(name + "=" + url.text());
  }
  return entries.empty() ? url_list(config.etcd.advertise_peer_urls, config.etcd.name + "=")
                         : join(entries, ",");
}

void add_transport(FlagMap& flags, const std::string& prefix, const config::Transport& transport) {
  if (!transport.cert_file.empty()) {
    flags[prefix + "cert-file"] = transport.cert_file;
    flags[prefix + "key-file"] = transport.key_file;
  }
  // A trusted CA alone already makes etcd demand client certificates.
  if (transport.require_client_certs) {
    flags[prefix + "trusted-ca-file"] = transport.ca_file;
    flags[prefix + "client-cert-auth"] = "true";
  }
  if (transport.auto_tls) {
    flags[prefix + "auto-tls"] = "true";
  }
}

Result<> add_chosen(FlagMap& flags, Strings& gates, Version version, const std::string& name,
                    const std::string& typed) {
  if (const Owned* owned = owner_of(name)) {
    return fail("the agent owns this flag. {}", owned->instead);
  }
  for (const Removed& removed : removed_flags) {
    if (version >= removed.in && contains(words(removed.names), name)) {
      return fail("etcd {} removed this flag. Remove it", removed.in.series_text());
    }
  }
  const std::string value = TRY(value_for_etcd(name, typed));
  if (name == "feature-gates") {
    gates.push_back(value);
  } else if (const std::string current = name_in(version, name); current.empty()) {
    gates.push_back(fmt::format("{}={}", gate_for(name), value));
  } else if (!flags.emplace(current, value).second) {
    return fail("gives --{} a second time. Remove one", current);
  }
  return {};
}

Result<> add_defaults(FlagMap& flags, const config::Config& config, const Circumstances& circumstances) {
  // A lone member spends most of its start waiting for its own election.
  if (config.cluster.has_several() || circumstances.has_peers) {
    flags.emplace("pre-vote", "true");  // a returning member then forces no election; the default from 3.5
  } else if (!flags.contains("heartbeat-interval") && !flags.contains("election-timeout")) {
    flags.insert({{"heartbeat-interval", "10"}, {"election-timeout", "50"}});
  }
  const auto number = [&](const std::string& name, std::int64_t stock) {
    return flags.contains(name) ? parse_integer(flags[name]).value_or(stock) : stock;
  };
  if (number("election-timeout", 1000) / 5 < number("heartbeat-interval", 100)) {
    const std::string named = flags.contains("election-timeout") ? "election-timeout" : "heartbeat-interval";
    return fail("{}: election-timeout must be at least 5 times heartbeat-interval",
                config.where("etcd.flags." + named));
  }
  // With a raft snapshot etcd knows that it is alone, and uses less memory.
  flags.emplace("snapshot-count", "10000");
  flags.emplace("logger", "zap");
  flags.emplace("log-outputs", "stderr");
  if (circumstances.default_quota) {
    flags.emplace("quota-backend-bytes", std::to_string(*circumstances.default_quota));
  }
  return {};
}

}  // namespace

bool is_owned(std::string_view name) { return owner_of(name) != nullptr; }

std::string plain_name(std::string_view key) {
  key.remove_prefix(std::min(key.find_first_not_of('-'), key.size()));
  return replace_all(lowercase(key), "_", "-");
}

std::string name_in(Version version, std::string_view name) {
  if (name == "experimental-backend-bbolt-freelist-type" && version >= Version{3, 5, 0}) {
    return std::string(name.substr(experimental.size()));
  }
  if (version < first_with_gates || !name.starts_with(experimental)) {
    return std::string(name);
  }
  return std::string(gate_for(name).empty() ? name.substr(experimental.size()) : "");
}

Result<Strings> render(const config::Config& config, const Circumstances& circumstances) {
  const Version version = circumstances.version;
  if (version < Version{3, 4, 0} || version >= Version{3, 8, 0}) {
    return fail("{}: etcd {} is not supported. Use 3.4 to 3.7", config.where("etcd.binary"), version.text());
  }
  const config::Etcd& etcd = config.etcd;
  const bool joins = !circumstances.joined_cluster.empty();
  FlagMap flags{
      {"name", etcd.name},
      {"data-dir", circumstances.data_dir},
      {"listen-client-urls", url_list(etcd.client_urls)},
      {"advertise-client-urls", url_list(etcd.advertise_client_urls)},
      {"listen-peer-urls", url_list(etcd.peer_urls)},
      {"initial-advertise-peer-urls", url_list(etcd.advertise_peer_urls)},
      {"initial-cluster", joins ? circumstances.joined_cluster : founders(config)},
      // With "existing", etcd itself refuses an empty directory.
      {"initial-cluster-state", circumstances.first_start && !joins ? "new" : "existing"},
  };
  add_transport(flags, "", config.tls.client);
  add_transport(flags, "peer-", config.tls.peer);

  Strings gates;
  Strings problems;
  for (const auto& [key, value] : etcd.flags) {
    if (const auto added = add_chosen(flags, gates, version, plain_name(key), value); !added) {
      problems.push_back(fmt::format("{}: {}", config.where("etcd.flags." + key), added.error().message));
    }
  }
  if (!problems.empty()) {
    return fail("{}", join(problems, "\n"));
  }
  if (!gates.empty()) {
    flags["feature-gates"] = join(gates, ",");
  }
  TRY(add_defaults(flags, config, circumstances));

  Strings rendered;
  for (const auto& [name, value] : flags) {
    rendered.push_back(fmt::format("--{}={}", name, value));
  }
  return rendered;
}

std::optional<std::string> value_of(const Strings& flags, std::string_view name) {
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    const std::size_t equals = flag->find('=');
    if (flag->starts_with('-') && plain_name(flag->substr(0, equals)) == name) {
      if (equals != std::string::npos) {
        return flag->substr(equals + 1);
      }
      return std::next(flag) == flags.end() || std::next(flag)->starts_with('-') ? "true" : *std::next(flag);
    }
  }
  return std::nullopt;
}

}  // namespace etcd_agent::flags
