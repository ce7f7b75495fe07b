#pragma once

#include "etcd_agent/backup/source.hpp"
#include "etcd_agent/store/bolt_reader.hpp"

namespace etcd_agent::operations {

// Backups, continued by the history in a db: the last writes before etcd went down are in no segment.
class StreamWithTail : public backup::Source {
 public:
  StreamWithTail(backup::Source& backups, const store::BoltReader& db) : backups_(backups), db_(db) {}

  // `chain` as far as `reached`, and from there the db. The db must not be compacted beyond `reached`.
  [[nodiscard]] static backup::Chain extend(backup::Chain chain, std::int64_t reached,
                                            std::int64_t db_revision);

  [[nodiscard]] std::string describe() const override { return backups_.describe(); }
  Result<std::vector<backup::Chain>> chains() override { return backups_.chains(); }
  Result<> read_full(const backup::Full& full, const backup::ByteSink& sink) override {
    return backups_.read_full(full, sink);
  }
  Result<> read_segment(const backup::Segment& segment, std::int64_t after,
                        const backup::ChangeVisitor& visit) override;

 private:
  backup::Source& backups_;
  const store::BoltReader& db_;
};

}  // namespace etcd_agent::operations
