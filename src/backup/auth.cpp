#include "auth.hpp"

#include "continuity.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::backup {

Result<std::uint64_t> AuthReader::digest() {
  const auto status = TRY(etcd_.auth_status(call_timeout));
  if (status.revision) return short_digest(fmt::format("{} {}", status.enabled, *status.revision)) | 1U;
  const std::string revision = TRY(revision_from_metrics());
  return short_digest(revision + TRY(users_and_roles())) | 1U;
}

// No call of etcd 3.4 shows that a password has changed. Empty if this URL serves no metrics.
Result<std::string> AuthReader::revision_from_metrics() {
  client::HttpRequest request = client::request_to(endpoint_, "/metrics");
  request.timeout = call_timeout;
  const auto response = http_.fetch(request);
  if (!response && response.error().kind == client::Failure::silent) return std::unexpected(response.error());
  if (!response) return "";
  for (const std::string_view line : lines(response->body)) {
    if (line.starts_with("etcd_debugging_auth_revision ")) return std::string(line);
  }
  return "";
}

Result<std::string> AuthReader::users_and_roles() {
  std::string text;
  for (const auto& user : TRY(etcd_.users(call_timeout))) {
    text += fmt::format("user {}\n", to_hex(user.name));
    for (const auto& role : user.roles) text += fmt::format("has {}\n", to_hex(role));
  }
  for (const auto& role : TRY(etcd_.roles(call_timeout))) {
    text += fmt::format("role {}\n", to_hex(role.name));
    for (const auto& grant : role.permissions) {
      text += fmt::format("may {} {} {}{}\n", static_cast<int>(grant.type), grant.key.size(), grant.key,
                          grant.end);
    }
  }
  // Known only now that we have logged in.
  return TRY(etcd_.auth_status(call_timeout)).enabled ? text + "enabled" : text;
}

}  // namespace etcd_agent::backup
