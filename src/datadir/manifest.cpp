#include "etcd_agent/datadir/manifest.hpp"

#include <systemd/sd-id128.h>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::datadir {

void to_json(Json& out, const Identity& identity) {
  out = {{"uuid", identity.uuid}, {"generation", identity.generation}};
}

void from_json(const Json& in, Identity& identity) {
  identity = {.uuid = in.at("uuid"), .generation = in.at("generation")};
}

JSON_FIELDS(Intent, kind, details, began)
JSON_FIELDS(Manifest, live, identity, created, etcd_version, backed_up_revision, intent, member,
            rival_cluster, removed_member)

constexpr int manifest_format = 1;

Identity new_identity() {
  sd_id128_t id{};
  ::sd_id128_randomize(&id);
  const std::string hex = to_hex({reinterpret_cast<const char*>(id.bytes), sizeof id.bytes});
  return {.uuid = fmt::format("{}-{}-{}-{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 4),
                              hex.substr(16, 4), hex.substr(20))};
}

Path manifest_path(const Path& base_dir) { return base_dir / "etcd-agent.json"; }

Result<std::optional<Manifest>> read_manifest(const Path& base_dir) {
  constexpr std::string_view advice = "Move it away, and the data beside it is adopted anew";
  auto manifest = TRY(if_damaged(advice, load_document<Manifest>(manifest_path(base_dir), manifest_format)));
  if (manifest && (manifest->live.empty() || manifest->identity.uuid.empty())) {
    return fail("{} is damaged: it names no database. {}", manifest_path(base_dir), advice);
  }
  return manifest;
}

Result<> write_manifest(const Path& base_dir, const Manifest& manifest) {
  return save_document(manifest_path(base_dir), manifest_format, manifest, {.mode = 0644});
}

Result<Manifest> update_manifest(const Path& base_dir, const std::function<void(Manifest&)>& change) {
  const Fd lock = TRY(lock_directory(base_dir, now() + 30s));
  auto manifest = TRY(read_manifest(base_dir));
  if (!manifest) {
    return fail_with(ENOENT, "cannot update {}", manifest_path(base_dir));
  }
  const Json before = *manifest;
  change(*manifest);
  if (Json(*manifest) != before) {
    TRY(write_manifest(base_dir, *manifest));
  }
  return *manifest;
}

}  // namespace etcd_agent::datadir
