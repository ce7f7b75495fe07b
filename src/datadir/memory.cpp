#include "etcd_agent/datadir/memory.hpp"

#include "etcd_agent/base/json.hpp"

namespace etcd_agent::datadir {

JSON_FIELDS(HostMemory, database, raft_index, data_dir, data_version, binaries, met_cluster)

constexpr int memory_format = 1;
constexpr std::string_view memory_name = "host.json";

Result<HostMemory> read_memory(const Path& state_dir) {
  return TRY(if_damaged("Move it away", load_document<HostMemory>(state_dir / memory_name, memory_format)))
      .value_or(HostMemory{});
}

Result<> update_memory(const Path& state_dir, const std::function<void(HostMemory&)>& change) {
  TRY(make_directories(state_dir));
  const Fd lock = TRY(lock_directory(state_dir, now() + 30s));
  // Nothing else would ever mend a damaged file. It stays as it is unless `change` has something to tell.
  const auto stored = read_memory(state_dir);
  HostMemory memory = !stored && stored.error().number == EBADMSG ? HostMemory{} : TRY(stored);
  const Json before = memory;
  change(memory);
  return Json(memory) == before
             ? Result<>()
             : save_document(state_dir / memory_name, memory_format, memory, {.mode = 0644});
}

Result<> note_served(const Path& state_dir, const Path& base_dir, const Binary& binary) {
  const Manifest manifest = TRY(update_manifest(base_dir, [&](Manifest& current) {
    current.created = true;
    current.etcd_version = binary.version;
  }));
  return update_memory(state_dir, [&](HostMemory& memory) {
    if (memory.database != manifest.identity) {
      memory.raft_index = 0;
    }
    memory.database = manifest.identity;
    memory.data_dir = manifest.live == "." ? base_dir : base_dir / manifest.live;
    memory.data_version = binary.version;
    if (!contains(memory.binaries, binary.path)) {
      memory.binaries.push_back(binary.path);
    }
  });
}

}  // namespace etcd_agent::datadir
