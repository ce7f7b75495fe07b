// Rebuilds a damaged db by having etcd apply the WAL to the best one that is left.
#pragma once

#include "etcd_agent/backup/plan.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/store/data_dir.hpp"
#include "evidence.hpp"

namespace etcd_agent::operations {

struct Replayed {
  std::string base;  // for messages
  std::int64_t revision = 0;
  store::Replay replay;
};

// Only reads `data_dir`. It builds in the workshop's directory, which is the staging one.
class Replayer {
 public:
  Replayer(const config::Config& config, Path data_dir, const Evidence& evidence, datadir::Binary binary,
           backup::Source& backups, const backup::Workshop& workshop);

  // Leaves the result at best_db().
  Result<std::optional<Replayed>> replay_furthest();
  [[nodiscard]] Path best_db() const { return dir_ / "replayed.db"; }
  // Puts the replayed db together with a copy of the WAL and the raft snapshots. Gives the reason if that
  // cannot be shown to lose nothing.
  Result<std::string> join_original_log(const Replayed& replayed);

  // Empties the staged `member` for another attempt.
  Result<> clear_member() const;
  Result<> check_against_backups(const Path& db);
  // Whether that has ever found a wrong value.
  [[nodiscard]] bool values_differed() const { return values_differed_; }
  // A sentence for each db that was tried in vain.
  [[nodiscard]] const Strings& rejected() const { return rejected_; }

 private:
  // A db that a replay could start from.
  struct Base {
    std::string name;
    std::uint64_t bytes = 0;
    std::function<Result<>(const Path&)> put_at;
  };

  std::vector<Base> bases();
  Result<Replayed> replay_on(const Base& base);

  Path data_dir_;
  Path dir_;
  const Evidence& evidence_;
  datadir::Binary binary_;
  backup::Source& backups_;
  const backup::Workshop& workshop_;
  store::Member member_;
  Strings rejected_;
  bool values_differed_ = false;
};

}  // namespace etcd_agent::operations
