#include "credentials.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/config/env_file.hpp"

namespace etcd_agent::offsite {
namespace {

using Provider = config::Offsite::Provider;

struct CredentialField {
  enum class Need : std::uint8_t { optional, required, secret };  // one secret is required
  Provider provider;
  std::string_view option;
  Need need;
  std::string_view names;
};

using enum CredentialField::Need;
constexpr CredentialField credential_fields[] = {
    {Provider::s3, "access_key_id", required, "AWS_ACCESS_KEY_ID accessKeyID"},
    {Provider::s3, "secret_access_key", secret, "AWS_SECRET_ACCESS_KEY secretAccessKey"},
    {Provider::s3, "session_token", optional, "AWS_SESSION_TOKEN"},
    {Provider::s3, "region", optional, "AWS_REGION AWS_DEFAULT_REGION region"},
    {Provider::s3, "endpoint", optional, "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL endpoint"},
    {Provider::azure, "account", optional, "STORAGE_ACCOUNT AZURE_STORAGE_ACCOUNT storageAccount"},
    {Provider::azure, "key", secret, "STORAGE_KEY AZURE_STORAGE_KEY storageKey storage-key"},
    {Provider::azure, "sas_url", secret, "STORAGE_SAS_URL"},
    {Provider::gcs, "service_account_file", secret, "GOOGLE_APPLICATION_CREDENTIALS serviceaccount.json"},
    {Provider::swift, "auth", optional, "OS_AUTH_URL authURL"},
    {Provider::swift, "auth_version", optional, "OS_IDENTITY_API_VERSION OS_AUTH_VERSION"},
    {Provider::swift, "user", optional, "OS_USERNAME username"},
    {Provider::swift, "key", secret, "OS_PASSWORD password"},
    {Provider::swift, "domain", optional, "OS_USER_DOMAIN_NAME OS_DOMAIN_NAME domainName"},
    {Provider::swift, "tenant", optional, "OS_PROJECT_NAME OS_TENANT_NAME tenantName"},
    {Provider::swift, "tenant_id", optional, "OS_PROJECT_ID OS_TENANT_ID"},
    {Provider::swift, "tenant_domain", optional, "OS_PROJECT_DOMAIN_NAME"},
    {Provider::swift, "region", optional, "OS_REGION_NAME region"},
    {Provider::swift, "application_credential_id", optional,
     "OS_APPLICATION_CREDENTIAL_ID applicationCredentialID"},
    {Provider::swift, "application_credential_name", optional,
     "OS_APPLICATION_CREDENTIAL_NAME applicationCredentialName"},
    {Provider::swift, "application_credential_secret", secret,
     "OS_APPLICATION_CREDENTIAL_SECRET applicationCredentialSecret"},
};

// The bucket is no option of rclone's; the caller takes it out.
constexpr std::string_view bucket_variable = "STORAGE_CONTAINER";

Result<Variables> values_in_file(const Path& file) {
  const std::string text = TRY(read_file(file));
  Variables values;
  if (!trim(without_bom(text)).starts_with('{')) {
    for (const auto& line : TRY(config::parse_env_file(text, file)).assignments)
      values[line.name] = line.value;
    return values;
  }
  const auto document = parse_json(without_bom(text));
  if (!document) return fail("{} is not valid JSON", file);  // the parser's message would quote a secret
  if (document->contains("private_key")) return Variables{{"GOOGLE_APPLICATION_CREDENTIALS", file}};
  for (const auto& [name, value] : document->items()) {
    if (value.is_string()) values[name] = value.get<std::string>();
  }
  return values;
}

bool is_credential_name(std::string_view name) {
  return name == bucket_variable || std::ranges::any_of(credential_fields, [&](const CredentialField& field) {
           const std::string names = lowercase(field.names);
           return contains(words(names), lowercase(name));
         });
}

// One file for each value, as systemd and Kubernetes hand them over. Other files are never opened.
Result<Variables> values_in_directory(const Path& directory) {
  Variables values;
  for (const auto& file : TRY(list_directory(directory))) {
    if (file.filename() == "offsite") {
      values.merge(TRY(values_in_file(file)));
    } else if (is_credential_name(file.filename().native())) {
      const std::string text = TRY(read_file(file));
      values[file.filename()] = trim(without_bom(text));
    }
  }
  return values;
}

std::optional<std::string> value_named(const Variables& values, std::string_view names) {
  for (const auto wanted : words(names)) {
    for (const auto& [name, value] : values) {
      if (!value.empty() && lowercase(name) == lowercase(wanted)) return value;
    }
  }
  return std::nullopt;
}

// Gardener's lower-case names are too common to mean anything in an environment.
Variables upper_case_only(Variables values) {
  std::erase_if(values, [](const auto& entry) { return !entry.first.contains('_'); });
  return values;
}

struct Credentials {
  Variables options;
  bool has_secret = false;
  Strings missing;
};

Credentials credentials_among(const Variables& values, Provider provider) {
  Credentials found;
  for (const auto& field : credential_fields) {
    if (field.provider != provider) continue;
    if (const auto value = value_named(values, field.names)) {
      const bool is_document = provider == Provider::gcs && value->starts_with('{');
      found.options[std::string(is_document ? "service_account_credentials" : field.option)] = *value;
      found.has_secret |= field.need == secret;
    } else if (field.need == required) {
      found.missing.emplace_back(words(field.names).front());
    }
  }
  if (const auto bucket = value_named(values, bucket_variable)) found.options["bucket"] = *bucket;
  return found;
}

std::string_view usual_variables(Provider provider) {
  switch (provider) {
    case Provider::s3:
      return "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    case Provider::azure:
      return "STORAGE_ACCOUNT and STORAGE_KEY";
    case Provider::gcs:
      return "a service account's JSON key";
    default:
      return "OS_AUTH_URL, OS_USERNAME, OS_PASSWORD and OS_TENANT_NAME";
  }
}

Result<std::vector<Variables>> places_to_look(const config::Config& config, const Variables& environment) {
  std::error_code unknown;
  if (const Path& path = config.offsite.credentials; !path.empty()) {
    const bool directory = std::filesystem::is_directory(path, unknown);
    return std::vector{
        TRY(during("offsite.credentials", directory ? values_in_directory(path) : values_in_file(path)))};
  }
  std::vector<Variables> places;
  if (const auto own = environment.find("CREDENTIALS_DIRECTORY"); own != environment.end()) {
    places.push_back(TRY(values_in_directory(own->second)));
  }
  if (config.site.under_systemd()) {
    // An operator's commands and etcd's unit use those that systemd gave to the daemon, if they may.
    places.push_back(
        values_in_directory(Path("/run/credentials") / config.site.agent_unit).value_or(Variables{}));
  }
  places.push_back(upper_case_only(environment));
  return places;
}

}  // namespace

Result<Variables> find_credentials(const config::Config& config, const Variables& environment) {
  const auto& offsite = config.offsite;
  const auto places = TRY(places_to_look(config, environment));
  for (const auto& place : places) {
    const auto found = credentials_among(place, offsite.provider);
    if (!found.has_secret) continue;
    if (!found.missing.empty()) return fail("the remote's credentials lack {}", join(found.missing, ", "));
    return found.options;
  }
  const bool secret_in_options = std::ranges::any_of(credential_fields, [&](const CredentialField& field) {
    return field.provider == offsite.provider && field.need == secret &&
           offsite.options.contains(std::string(field.option));
  });
  if (secret_in_options || (offsite.instance_metadata && offsite.provider != Provider::swift)) {
    return credentials_among(places.back(), offsite.provider).options;
  }
  if (!offsite.credentials.empty()) {
    return fail("{} has no credentials for this provider. It should hold {}", offsite.credentials,
                usual_variables(offsite.provider));
  }
  return fail("there are no credentials for the remote. Put {} in a file, and name it in offsite.credentials",
              usual_variables(offsite.provider));
}

}  // namespace etcd_agent::offsite
