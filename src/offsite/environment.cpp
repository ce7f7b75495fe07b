#include "environment.hpp"

#include <unistd.h>

#include <cctype>

namespace etcd_agent::offsite {
namespace {

constexpr std::string_view provider_remote = "etcdagentprovider";

bool starts_with_any(std::string_view text, std::string_view prefixes) {
  return std::ranges::any_of(words(prefixes), [&](auto prefix) { return text.starts_with(prefix); });
}

bool names_a_secret(std::string_view name) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(words("key secret pass token sas_url account_credentials"),
                             [&](auto part) { return lower.contains(part); });
}

bool is_passed_on(const std::string& name, bool defined_by_us) {
  if (starts_with_any(name, "HOME XDG_CONFIG_HOME TMPDIR SSL_CERT_ RCLONE_CONFIG SSH_AUTH_SOCK") ||
      lowercase(name).ends_with("_proxy")) {
    return true;
  }
  // For a remote of rclone's with env_auth. AWS_CA_BUNDLE makes the S3 backend of rclone 1.60 fail.
  return !defined_by_us && name != "AWS_CA_BUNDLE" &&
         starts_with_any(name,
                         "AWS_ AZURE_ GOOGLE_ OS_ RCLONE_S3_ RCLONE_AZUREBLOB_ RCLONE_GCS_ RCLONE_SWIFT_");
}

Result<Variables> provider_options(const config::Offsite& offsite, Variables options) {
  using enum config::Offsite::Provider;
  if (!offsite.endpoint.empty()) options[offsite.provider == swift ? "auth" : "endpoint"] = offsite.endpoint;
  if (!offsite.region.empty()) options["region"] = offsite.region;
  const auto has = [&](const std::string& name) {
    return options.contains(name) || offsite.options.contains(name);
  };
  if (offsite.provider == s3) {
    const bool amazon =
        !has("endpoint") || (options.contains("endpoint") && options["endpoint"].contains(".amazonaws.com"));
    options.merge(Variables{{"type", "s3"}, {"provider", amazon ? "AWS" : "Other"}});
    if (!has("secret_access_key")) options["env_auth"] = "true";
  } else if (offsite.provider == azure) {
    options["type"] = "azureblob";
    if (!has("sas_url") && !has("account")) return fail("the remote's credentials lack STORAGE_ACCOUNT");
    if (!has("sas_url") && !has("key")) options["use_msi"] = "true";
  } else if (offsite.provider == gcs) {
    // Without the second, rclone sets an ACL on each object, which a bucket with uniform access refuses.
    options.merge(Variables{{"type", "google cloud storage"}, {"bucket_policy_only", "true"}});
    if (!has("service_account_file") && !has("service_account_credentials")) options["env_auth"] = "true";
  } else {
    options["type"] = "swift";
    if (!has("auth")) return fail("the remote's credentials lack OS_AUTH_URL");
  }
  for (const auto& [name, value] : offsite.options) options[replace_all(name, "-", "_")] = value;
  return options;
}

Strings secrets_in(const Connection& connection) {
  Strings secrets{connection.target.options};
  for (const auto option : split(connection.target.options, ',')) {
    const auto equals = option.find('=');
    if (equals == option.npos || !names_a_secret(option.substr(0, equals))) continue;
    secrets.push_back(replace_all(replace_all(std::string(option.substr(equals + 1)), "'", ""), "\"", ""));
  }
  for (const auto& [name, value] : connection.environment) {
    if (names_a_secret(name)) secrets.push_back(value);
    // A URL is shown piecemeal, so hide its password and its signature by themselves.
    if (const auto user = value.find("://"), at = value.rfind('@'); user < at && at != value.npos) {
      secrets.push_back(value.substr(user + 3, at - user - 3));
    }
    if (const auto signature = value.find("sig="); signature != value.npos) {
      secrets.push_back(value.substr(signature, value.find('&', signature) - signature));
    }
  }
  std::erase_if(secrets, [](const std::string& text) { return text.size() < 4; });
  return secrets;
}

}  // namespace

Variables own_environment() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    if (const auto equals = text.find('='); equals != text.npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

void define_remote(Variables& environment, std::string_view name, const Variables& options) {
  for (const auto& [option, value] : options) {
    std::string variable = fmt::format("RCLONE_CONFIG_{}_{}", name, option);
    std::ranges::transform(variable, variable.begin(), [](unsigned char c) { return std::toupper(c); });
    environment[variable] = value;
  }
}

Result<Connection> set_up(const config::Config& config, const config::RemoteName& remote,
                          const Variables& ours) {
  const auto& offsite = config.offsite;
  const bool ours_to_define = offsite.provider != config::Offsite::Provider::rclone && !remote.name.empty() &&
                              remote.name == (offsite.remote ? offsite.remote->name : "offsite");
  Connection connection{.shown = remote, .target = remote, .object_store = ours_to_define};
  auto& environment = connection.environment;
  for (const auto& [name, value] : ours) {
    if (is_passed_on(name, ours_to_define)) environment[name] = value;
  }

  std::string bucket = ours.contains("STORAGE_CONTAINER") ? ours.at("STORAGE_CONTAINER") : "";
  if (ours_to_define) {
    auto credentials = TRY(find_credentials(config, ours));
    if (const auto named = credentials.extract("bucket")) bucket = named.mapped();
    define_remote(environment, provider_remote, TRY(provider_options(offsite, std::move(credentials))));
    connection.target.name = provider_remote;
  }
  if (remote.path.empty()) connection.shown.path = connection.target.path = bucket;
  if (ours_to_define && connection.target.path.empty()) {
    return fail("{0} names no bucket. Write {0}BUCKET/PREFIX, or set STORAGE_CONTAINER", remote.shown());
  }

  if (!offsite.instance_metadata) environment["AWS_EC2_METADATA_DISABLED"] = "true";
  // A mistyped bucket must be an error, not a new bucket.
  environment["RCLONE_S3_NO_CHECK_BUCKET"] = environment["RCLONE_GCS_NO_CHECK_BUCKET"] = "true";
  if (!offsite.rclone_config.empty()) environment["RCLONE_CONFIG"] = offsite.rclone_config;
  if (!offsite.ca_file.empty()) environment["RCLONE_CA_CERT"] = offsite.ca_file;
  for (const auto& [name, value] : config.proxy.variables()) environment[name] = value;
  connection.secrets = secrets_in(connection);
  return connection;
}

}  // namespace etcd_agent::offsite
