#include "etcd_agent/operations/backup.hpp"

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/runtime.hpp"
#include "etcd_agent/datadir/memory.hpp"

namespace etcd_agent::operations {

backup::Subject backup_subject(const config::Config& config, const control::Started& started) {
  return {config.backup, started.endpoint, {started.database, started.generation}, started.cluster_id != 0};
}

Result<backup::Taken> back_up(const config::Config& config, backup::TakeFull full, const std::string& pin) {
  const auto records = control::Runtime(config.site).read();
  if (!records.serving() || !records.launch.started) {
    return fail("etcd is not serving on this host, so there is nothing to back up. Run this where it is");
  }
  const auto subject = backup_subject(config, *records.launch.started);
  auto taken = TRY(backup::back_up(subject, full, pin));
  if (const auto recorded = record_backed_up(config, subject.identity, taken.revision); !recorded) {
    taken.warnings.push_back("cannot note the backup in the manifest: " + recorded.error().message);
  }
  return taken;
}

Result<> record_backed_up(const config::Config& config, const backup::Identity& identity,
                          std::int64_t revision) {
  const control::Runtime runtime(config.site);
  // First noted, then checked: a stop either finds this process or is seen by it.
  TRY(runtime.note_volume_user(host::this_process()));
  const auto records = runtime.read();
  if (!records.wanted() || !records.serving() || !records.launch.started) return {};
  TRY(datadir::update_manifest(records.launch.started->base_dir, [&](datadir::Manifest& manifest) {
    if (identity == backup::Identity{manifest.identity.uuid, manifest.identity.generation}) {
      manifest.backed_up_revision = revision;
    }
  }));
  // Leases, users and roles make no revision, so only the raft index can show a repair that some are missing.
  const control::Started& started = *records.launch.started;
  const auto status = client::Etcd(started.endpoint).status(2s);
  if (!status) return {};
  return datadir::update_memory(config.site.state_dir, [&](datadir::HostMemory& memory) {
    if (memory.database == datadir::Identity{started.database, started.generation}) {
      memory.raft_index = status->raft_applied_index;
    }
  });
}

}  // namespace etcd_agent::operations
