// Restoring from a single file.
#pragma once

#include "etcd_agent/backup/source.hpp"

namespace etcd_agent::backup {

// What `etcdctl snapshot save` wrote, or a bare db file, as a chain without changes.
class SnapshotFile : public Source {
 public:
  explicit SnapshotFile(Path path) : path_(std::move(path)) {}

  // A bare db has none, so only its structure can be checked.
  [[nodiscard]] static bool has_checksum(const Full& full) { return full.stored_bytes % 512 == 32; }

  [[nodiscard]] std::string describe() const override { return path_; }
  Result<std::vector<Chain>> chains() override;
  Result<> read_full(const Full& full, const ByteSink& sink) override;
  Result<> read_segment(const Segment& segment, std::int64_t after, const ChangeVisitor& visit) override;

 private:
  Path path_;
};

}  // namespace etcd_agent::backup
