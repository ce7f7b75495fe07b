#include "etcd_agent/config/accepted.hpp"

#include <zlib.h>

#include <set>

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::config {

NLOHMANN_JSON_SERIALIZE_ENUM(Value::Kind, {{Value::Kind::text, "text"},
                                           {Value::Kind::integer, "integer"},
                                           {Value::Kind::decimal, "decimal"},
                                           {Value::Kind::boolean, "boolean"},
                                           {Value::Kind::list, "list"}})
JSON_FIELDS(Value, kind, text, items, origin)

namespace {

constexpr int accepted_format = 1;

struct Accepted {
  Path file;
  Settings settings;
};
JSON_FIELDS(Accepted, file, settings)

Path accepted_path(const Path& state_dir) { return state_dir / "accepted.json"; }

Path no_pid_file_marker(const Path& state_dir) { return state_dir / "no-pid-file"; }

bool needs_restart(std::string_view key) {
  const auto in = [&](std::string_view prefix) { return key.starts_with(prefix); };
  return in("etcd.") || in("tls.client.") || in("tls.peer.") || in("tls.dir") || in("tls.disabled") ||
         (in("service.") && key != "service.stop_grace");
}

std::string digest_of(std::string_view text) {
  return fmt::format("{:08x}", ::crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

}  // namespace

Result<> accept(const Config& config) {
  TRY(make_directories(config.site.state_dir));
  const Path marker = no_pid_file_marker(config.site.state_dir);
  TRY(config.agent.pid_file ? remove_file(marker) : write_atomically(marker, "", {.mode = 0644}));
  return save_document(accepted_path(config.site.state_dir), accepted_format,
                       Accepted{.file = config.file, .settings = config.settings});
}

Result<Config> load_accepted(const Path& state_dir) {
  auto accepted = TRY(if_damaged("Run `etcd-agent reload`",
                                 load_document<Accepted>(accepted_path(state_dir), accepted_format)));
  if (!accepted) {
    return fail("this host has accepted no configuration yet. Run `etcd-agent install`");
  }
  return interpret(std::move(accepted->settings), accepted->file);
}

bool is_edited(const Config& accepted) {
  const auto is_same = [](const Settings::value_type& one, const Settings::value_type& other) {
    return one.first == other.first && one.second.text == other.second.text &&
           one.second.items == other.second.items;
  };
  const auto edited = load(accepted.file, accepted.site.instance);
  return !edited || !std::ranges::equal(edited->settings, accepted.settings, is_same);
}

Result<> forget_accepted(const Path& state_dir) { return remove_file(accepted_path(state_dir)); }

bool wants_pid_file(const Path& state_dir) { return !is_present(no_pid_file_marker(state_dir)); }

StartSettings start_settings(const Config& config) {
  StartSettings digests;
  for (const auto& [key, value] : config.settings) {
    if (needs_restart(key)) {
      digests[key] = digest_of(value.text + join(value.items, "\n"));
    }
  }
  // The other rows of the table matter only to a start.
  if (config.cluster.has_several()) {
    digests["cluster.members"] = digest_of(config.etcd.advertise_peer_urls.front().text());
  }
  // etcd reads its own certificate for each connection, but its CAs only once.
  for (const Transport* transport : {&config.tls.client, &config.tls.peer}) {
    if (transport->require_client_certs) {
      digests[transport->ca_file] = digest_of(read_file(transport->ca_file).value_or(""));
    }
  }
  return digests;
}

Strings changed_keys(const StartSettings& before, const StartSettings& after) {
  StartSettings differing;
  std::ranges::set_symmetric_difference(before, after, std::inserter(differing, differing.end()));
  Strings keys;
  for (const auto& [key, digest] : differing) {
    keys.push_back(key);
  }
  return keys;
}

}  // namespace etcd_agent::config
