#include "etcd_agent/datadir/data_version.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::datadir {

JSON_FIELDS(UpgradeHistory, database, earlier, held_back)

namespace {

constexpr int history_format = 1;

Path history_path(const Path& base_dir) { return base_dir / "etcd-agent-upgrades.json"; }

}  // namespace

std::optional<Version> read_cluster_version(const Path& data_dir) {
  const auto db = store::BoltReader::open(store::db_file(data_dir));
  if (!db) {
    return std::nullopt;
  }
  return store::summarize(*db).value_or(store::DatabaseSummary{}).cluster_version;
}

Result<std::optional<Version>> data_version(const Location& location) {
  std::optional<Version> recorded;
  if (const auto& manifest = location.manifest) {
    if (manifest->intent && manifest->intent->kind == upgrade_intent &&
        manifest->intent->details.contains("to")) {
      return TRY(parse_version(manifest->intent->details.at("to")));
    }
    recorded = manifest->etcd_version;
  }
  const auto in_db = read_cluster_version(location.data_dir);
  // A cluster keeps the old version until its last member has been upgraded.
  if (location.manifest && location.manifest->member && recorded && recorded > in_db) {
    return recorded;
  }
  const auto agrees = [&](const std::optional<Version>& version) {
    return version && (!in_db || version->series() == in_db->series());
  };
  if (agrees(recorded)) {
    return recorded;
  }
  // Kubernetes writes the file in place, so a torn one must not stop data that speaks for itself.
  const auto in_file = read_version_file(location.data_dir);
  if (!in_file && (!in_db || in_file.error().number == ENOTSUP)) {
    return std::unexpected(in_file.error());
  }
  return in_file && agrees(*in_file) ? *in_file : in_db;
}

Result<std::optional<Version>> read_version_file(const Path& data_dir) {
  const Path path = data_dir / "version.txt";
  const std::string content = lowercase(TRY(read_if_present(path, 256)).value_or(""));
  const std::string_view text = trim(without_bom(content));
  if (text.empty()) {
    return std::nullopt;
  }
  const auto parts = split(text, '/');
  const auto version = parse_version(trim(parts.front()));
  const std::string_view storage = parts.size() == 2 ? trim(parts.back()) : "";
  if (version && storage == "etcd2") {
    return std::unexpected(Error{
        fmt::format(
            "{} says that the keys are in the v2 store. Convert them with `etcdctl migrate` of etcd 3.4 "
            "or older, then change it to {}/etcd3",
            path, version->text()),
        ENOTSUP});
  }
  if (!version || storage != "etcd3") {
    return fail("{} should read like 3.5.30/etcd3, not \"{}\". Correct or remove it", path, one_line(text));
  }
  return *version;
}

Result<> write_version_file(const Path& data_dir, Version version) {
  FileOptions options{.mode = 0644};
  if (struct stat directory{}; ::geteuid() == 0 && ::stat(data_dir.c_str(), &directory) == 0) {
    options.owner = Owner{.user = directory.st_uid, .group = directory.st_gid};
  }
  TRY(write_if_changed(data_dir / "version.txt", version.text() + "/etcd3", options));
  return {};
}

Result<UpgradeHistory> read_upgrade_history(const Path& base_dir, const Identity& identity) {
  const auto stored = TRY(load_document<UpgradeHistory>(history_path(base_dir), history_format));
  return stored && stored->database == identity.uuid ? *stored : UpgradeHistory{.database = identity.uuid};
}

Result<> update_upgrade_history(const Path& base_dir, const Identity& identity,
                                const std::function<void(UpgradeHistory&)>& change) {
  UpgradeHistory history = TRY(read_upgrade_history(base_dir, identity));
  change(history);
  return save_document(history_path(base_dir), history_format, history, {.mode = 0644});
}

}  // namespace etcd_agent::datadir
