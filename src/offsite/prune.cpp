#include "prune.hpp"

#include <ranges>

#include "encryption.hpp"
#include "etcd_agent/base/files.hpp"
#include "remote_source.hpp"

namespace etcd_agent::offsite {
namespace {

// The newest full snapshot of the database that reads back whole, if any does.
std::optional<std::string> newest_sound_full(const Pruning& job, const std::vector<backup::Chain>& own,
                                             const std::string& database, Strings& warnings) {
  using enum RemoteSource::Format;
  RemoteSource source(job.remote, job.config.site, job.remote.encrypts() ? encrypted : plain);
  for (const auto& chain : own | std::views::reverse) {
    if (chain.identity.database != database) continue;
    const auto read = source.read_full(chain.full, [](std::string_view) { return Result<>(); });
    if (read) return chain.full.name;
    if (!contains(warnings, read.error().message)) warnings.push_back(read.error().message);
  }
  return std::nullopt;
}

// Those of `expired` that have a sound successor.
Files superseded_fulls(const Pruning& job, const std::vector<backup::Chain>& own,
                       const std::vector<backup::Chain>& expired, Strings& warnings) {
  const auto position = [&](const std::string& name) {
    return std::ranges::find(own, name, [](const backup::Chain& chain) { return chain.full.name; });
  };
  std::map<std::string, std::optional<std::string>> sound;
  Files fulls;
  for (const auto& chain : expired) {
    const auto& database = chain.identity.database;
    if (!job.dry_run && !sound.contains(database)) {
      sound[database] = newest_sound_full(job, own, database, warnings);
    }
    if (job.dry_run || (sound[database] && position(chain.full.name) < position(*sound[database]))) {
      fulls.push_back({chain.full.name, chain.full.stored_bytes});
      if (chain.full.pruned) fulls.push_back({chain.full.name + ".pruned"});
    }
  }
  return fulls;
}

Result<> delete_files(Pruning& job, const Files& files, Mirrored& outcome) {
  Files objects = files;
  if (job.remote.encrypts()) std::ranges::transform(files, objects.begin(), as_encrypted);
  if (!job.dry_run) TRY(job.remote.remove(objects));
  std::set<std::string> gone;
  for (const auto& file : files) {
    gone.insert(file.name);
    outcome.deleted.push_back(without_prefix(file.name));
  }
  std::erase_if(job.stored, [&](const backup::StoredFile& file) { return gone.contains(file.name); });
  return {};
}

}  // namespace

Result<> prune(Pruning job, Mirrored& outcome) {
  const auto own = chains_under(job.stored, job.prefix);
  const auto& settings = job.config.offsite;
  const auto expired = expired_chains(own, job.local, settings, wall_now());
  // Full snapshots first: if the store refuses, their chains stay whole.
  const Files fulls = superseded_fulls(job, own, expired, outcome.warnings);
  TRY(delete_files(job, fulls, outcome));
  return delete_files(job, unused_files(job.stored, fulls, job.prefix, job.local, settings, wall_now()),
                      outcome);
}

}  // namespace etcd_agent::offsite
