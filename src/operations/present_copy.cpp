#include "present_copy.hpp"

#include <array>

#include "etcd_agent/base/protobuf.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "private_etcd.hpp"

namespace etcd_agent::operations {
namespace {

bool has_corrupt_alarm(const store::Records& alarms) {
  // Each key is an AlarmMember, whose last field is the type.
  return std::ranges::any_of(alarms, [](const auto& alarm) { return alarm.first.ends_with("\x10\x02"); });
}

Result<> label_for(Version version, const Path& file) {
  auto db = TRY(store::BoltWriter::amend(file, store::Durability::scratch));
  TRY(db.put_bucket(store::bucket::cluster, {{"clusterVersion", version.series().text()}}));
  return db.finish();
}

// etcd 3.5 logs a new password as its hash, in a field that 3.4 does not know. 3.4 would set an empty one.
Result<> check_no_password_is_pending(const Path& data_dir, const std::vector<store::WalSegment>& wal) {
  constexpr std::uint32_t add_user = 1100;
  constexpr std::uint32_t change_password = 1103;
  const auto db = TRY(store::BoltReader::open(store::db_file(data_dir)));
  const std::uint64_t applied = TRY(store::summarize(db)).consistent_index;
  bool pending = false;
  TRY(store::scan_wal(wal, store::WalScope::everything, [&](const store::WalEntry& entry) -> Result<> {
    if (entry.position.index > applied && !entry.changes_members) {
      for_each_field(entry.data, [&](const Field& field) {
        pending |= field.tag == add_user || field.tag == change_password;
      });
    }
    return {};
  }));
  return pending ? fail("only etcd 3.5 can apply the password that its WAL ends with") : Result<>();
}

}  // namespace

Result<Present> copy_present(const config::Config& config, const Path& data_dir, const Path& copy,
                             const datadir::Binary& older, store::Member& member) {
  const auto soundness = TRY(datadir::check_soundness(data_dir));
  if (soundness.verdict != datadir::Soundness::Verdict::sound || soundness.revision == 0) {
    return fail("{}", soundness.problem.empty() ? "the db is gone" : soundness.problem);
  }
  const auto wal = TRY(store::list_wal(store::wal_dir(data_dir)));
  member.ids = soundness.ids;
  const Path file = store::db_file(copy);
  const auto replay_with = [&](const datadir::Binary& binary) -> Result<> {
    TRY(remove_tree(copy));
    TRY(store::make_member_dirs(copy));
    TRY(copy_durably(store::db_file(data_dir), file));
    TRY(label_for(binary.version, file));
    if (TRY(replay_wal(binary, copy, wal, member)).last_index < soundness.raft_index) {
      return fail("the WAL does not continue the db");
    }
    return {};
  };

  // The etcd that wrote the log applies it best. It may be the very reason for going back, though.
  const auto writer = datadir::choose_binary(config, soundness.cluster_version);
  if (!writer || !replay_with(*writer)) {
    if (older.version < Version{3, 5} && soundness.cluster_version >= Version{3, 5}) {
      TRY(check_no_password_is_pending(data_dir, wal));
    }
    TRY(replay_with(older));
  }
  store::BoltReader db = TRY(store::BoltReader::open(file));
  const KeyDigest digest = TRY(digest_keys(file));
  const store::DatabaseSummary summary = TRY(store::summarize(db));
  const store::Records alarms = TRY(db.read_all(store::bucket::alarm));
  return Present{std::move(db), digest, summary.compacted, summary.members, has_corrupt_alarm(alarms)};
}

Result<> check_can_be_relabelled(const store::BoltReader& db) {
  constexpr auto buckets =
      std::to_array<std::string_view>({"alarm", "auth", "authRoles", "authUsers", "cluster", "key", "lease",
                                       "members", "members_removed", "meta"});
  constexpr auto labels =
      std::to_array<std::string_view>({"confState", "consistent_index", "finishedCompactRev",
                                       "scheduledCompactRev", "storageVersion", "term"});
  const store::Records meta = TRY(db.read_all(store::bucket::meta));
  const auto check_known = [](const store::Records& records, const auto& known) -> Result<> {
    for (const auto& [name, value] : records) {
      if (!contains(known, name)) {
        return fail(
            "its db holds \"{}\", which an older etcd may misread. Roll back on the controller that "
            "upgraded, or run `etcd-agent restore`",
            one_line(name));
      }
    }
    return {};
  };
  TRY(check_known(db.buckets(), buckets));
  return check_known(meta, labels);
}

}  // namespace etcd_agent::operations
