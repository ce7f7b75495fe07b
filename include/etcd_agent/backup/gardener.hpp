// Backups written by Gardener's etcd-backup-restore. docs/gardener.md says what is read, and how.
#pragma once

#include "etcd_agent/backup/repository.hpp"

namespace etcd_agent::backup {

// From names alone, so it serves the listing of a remote too. Names of other shapes are ignored. Fails if the
// backups lie under several prefixes, since those are of different clusters.
Result<std::vector<Chain>> gardener_chains(const std::vector<StoredFile>& files);

// Reading writes nothing. No file records a lease's TTL, so events leave it unknown.
class GardenerStore : public Source {
 public:
  explicit GardenerStore(Path directory) : directory_(std::move(directory)) {}

  [[nodiscard]] std::string describe() const override { return directory_.string(); }
  Result<std::vector<Chain>> chains() override;
  Result<void> read_full(const Full& full, const ByteSink& sink) override;
  Result<void> read_segment(const Segment& segment, std::int64_t after, const ChangeVisitor& visit) override;

 private:
  Path directory_;
};

}  // namespace etcd_agent::backup
