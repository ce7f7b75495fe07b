#include "etcd_agent/store/v2_keys.hpp"

#include <set>

#include "bytes.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/snap.hpp"

namespace etcd_agent::store {
namespace {

using V2Keys = std::set<std::string, std::less<>>;

// etcd keeps its membership under /0, and clients' keys under /1.
constexpr std::string_view v2_clients_root = "/1";

void add_v2_leaves(const Json& node, const std::string& path, V2Keys& keys) {
  const auto children = node.find("Children");
  if (children != node.end() && children->is_object() && !children->empty()) {
    for (const auto& [name, child] : children->items()) {
      add_v2_leaves(child, path + '/' + name, keys);
    }
  } else if (!path.empty()) {
    keys.insert(path);
  }
}

// A v2 entry is an etcdserverpb.Request. In a v3 entry, the same fields hold messages that match no method.
void apply_v2_entry(std::string_view entry, V2Keys& keys) {
  std::string_view method;
  std::string_view path;
  const bool formed = for_each_stored_field(entry, [&](const Field& field) {
    method = field.tag == 2 ? field.bytes : method;
    path = field.tag == 3 ? field.bytes : path;
  });
  if (!formed || !path.starts_with(v2_clients_root)) {
    return;
  }
  const std::string key(path.substr(v2_clients_root.size()));
  if ((method == "PUT" || method == "POST") && !key.empty()) {
    keys.insert(key);
  } else if (method == "DELETE") {
    keys.erase(key);
    keys.erase(keys.lower_bound(key + '/'), keys.lower_bound(key + static_cast<char>('/' + 1)));
  }
}

}  // namespace

Result<Strings> find_v2_keys(const Path& data_dir) {
  V2Keys keys;
  std::uint64_t covered = 0;
  const auto files = TRY(list_snaps(snap_dir(data_dir)));
  for (const SnapFile& file : files) {
    // etcd too passes over a damaged one.
    if (const auto snap = read_snap(file.path)) {
      const Json tree =
          TRY(during("cannot read the v2 store in " + file.path.native(), parse_json(snap->v2_store)));
      if (const Json::json_pointer root("/Root/Children/1"); tree.contains(root)) {
        add_v2_leaves(tree.at(root), "", keys);
      }
      covered = snap->position.index;
      break;
    }
  }
  auto segments = TRY(list_wal(wal_dir(data_dir)));
  while (segments.size() > 1 && segments[1].first_index <= covered) {
    segments.erase(segments.begin());
  }
  TRY(scan_wal(segments, WalScope::everything, [&](const WalEntry& entry) -> Result<> {
    if (entry.position.index > covered && !entry.changes_members) {
      apply_v2_entry(entry.data, keys);
    }
    return {};
  }));
  return Strings(keys.begin(), keys.end());
}

}  // namespace etcd_agent::store
