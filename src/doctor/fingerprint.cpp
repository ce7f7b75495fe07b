#include <openssl/sha.h>

#include <array>
#include <set>

#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/doctor/doctor.hpp"
#include "etcd_agent/flags/flags.hpp"

namespace etcd_agent::doctor {
namespace {

std::string short_digest(const Strings& items) {
  const std::string text = join(items, std::string_view("\0", 1));
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return to_hex(std::string(digest.begin(), digest.begin() + 6));
}

bool must_match(std::string_view key) {
  // etcd's own keys count through its flags. The rest belong to one host, or differ during an upgrade.
  constexpr std::array others{"etcd.",       "role.initial_primary", "data.software_version", "agent.debug",
                              "http.listen", "parameters.",          "service.cpu_affinity",  "ready."};
  return std::ranges::none_of(others, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

std::string settings_digest(const config::Config& config) {
  Strings items;
  for (const auto& [key, value] : config.settings) {
    if (must_match(key)) {
      items.push_back(fmt::format("{}={}{}", key, value.text, join(value.items, "\n")));
    }
  }
  return short_digest(items);
}

// Only the CAs: each host may have its own key and certificate.
std::string trust_digest(const config::Config& config) {
  std::set<std::string> authorities;
  for (const auto& entry : certs::survey(config).entries) {
    if (entry.role == "ca") {
      authorities.insert(entry.fingerprint);
    }
  }
  return authorities.empty() ? "none" : short_digest({authorities.begin(), authorities.end()});
}

}  // namespace

Fingerprint fingerprint_of(const config::Config& config) {
  const auto memory = datadir::read_memory(config.site.state_dir).value_or(datadir::HostMemory{});
  const auto binary = datadir::choose_binary(config, memory.data_version);
  // The manifest on the volume says which directory is live, so that is left out.
  const auto rendered =
      binary ? flags::render(config, {.version = binary->version, .data_dir = config.data.base_dir})
             : std::unexpected(binary.error());
  Fingerprint fingerprint{.parts = {{"agent", std::string(agent_version())},
                                    {"etcd", binary ? binary->version.text() : "none"},
                                    {"flags", rendered ? short_digest(*rendered) : "none"},
                                    {"settings", settings_digest(config)},
                                    {"trust", trust_digest(config)}}};
  Strings values;
  for (const auto& [name, value] : fingerprint.parts) {
    values.push_back(value);
  }
  fingerprint.digest = short_digest(values);
  return fingerprint;
}

}  // namespace etcd_agent::doctor
