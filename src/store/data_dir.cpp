#include "etcd_agent/store/data_dir.hpp"

#include "bytes.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/snap.hpp"

namespace etcd_agent::store {
namespace {

// The voter of a replay's log, and the member named by the alarm that marks its end. It does not exist.
constexpr std::uint64_t nobody = 0x7265706C6179;

std::string id_text(std::uint64_t id) { return fmt::format("{:x}", id); }

std::string member_json(const Member& member) {
  return json_text({{"id", member.ids.member}, {"peerURLs", member.peer_urls}, {"name", member.name}});
}

// etcd up to 3.5 reads the membership and the cluster version from the v2 store's tree.
std::string v2_store_of(const Member& member, const Version& etcd) {
  Json root = {{"Path", "/"}};
  const auto node = [&](const std::string& path) -> Json& {
    Json* at = &root;
    std::string so_far;
    for (const std::string_view name : split(path, '/')) {
      at = &(*at)["Children"][std::string(name)];
      (*at)["Path"] = so_far.append("/").append(name);
    }
    return *at;
  };
  const std::string member_path = "0/members/" + id_text(member.ids.member);
  node(member_path + "/raftAttributes")["Value"] = json_text({{"peerURLs", member.peer_urls}});
  node(member_path + "/attributes")["Value"] = json_text({{"name", member.name}});
  node("0/version")["Value"] = etcd.series().text();
  node("1")["Children"] = Json::object();
  return json_text({{"Root", root}, {"CurrentIndex", 1}, {"CurrentVersion", 2}});
}

Records meta_for_new_cluster(Records meta, const RaftPosition& start, std::uint64_t voter,
                             const Version& etcd) {
  set_consistent_index(meta, start.index);
  meta.erase("term");
  meta.erase("confState");
  if (etcd >= Version{3, 5}) {
    meta["term"] = big_endian(start.term);
    meta["confState"] = json_text({{"voters", Json::array({voter})}, {"auto_leave", false}});
  }
  if (etcd < Version{3, 6}) {
    meta.erase("storageVersion");
  } else if (const auto label = meta.find("storageVersion");
             label != meta.end() && parse_version(label->second).value_or(etcd) > etcd) {
    label->second = etcd.series().text();  // etcd refuses a later one
  }
  return meta;
}

// An InternalRaftRequest that raises NOSPACE for nobody. etcd applies it whatever other alarms are raised,
// and it makes no revision.
std::string end_marker_request() {
  const std::string alarm = Message().number(1, 1).number(2, nobody).number(3, 1).take();
  return Message().bytes(10, alarm).bytes(100, Message().number(1, nobody).take()).take();
}

std::string end_marker_key() { return Message().number(1, nobody).number(2, 1).take(); }

}  // namespace

Result<> make_member_dirs(const Path& data_dir) {
  for (const Path& directory : {data_dir, member_dir(data_dir), snap_dir(data_dir), wal_dir(data_dir)}) {
    TRY(make_directories(directory, 0700));
  }
  return {};
}

Result<> sync_member_dirs(const Path& data_dir) {
  for (const Path& directory : {wal_dir(data_dir), snap_dir(data_dir), member_dir(data_dir), data_dir}) {
    TRY(sync_directory(directory));
  }
  return {};
}

Result<> start_new_cluster(const Path& data_dir, const Member& member, const Version& etcd) {
  constexpr RaftPosition start{.index = 1, .term = 1};
  const std::uint64_t id = member.ids.member;

  const Records meta = TRY(TRY(BoltReader::open(db_file(data_dir))).read_all(bucket::meta));
  BoltWriter db = TRY(BoltWriter::amend(db_file(data_dir), Durability::durable));
  TRY(db.put_bucket(bucket::meta, meta_for_new_cluster(meta, start, id, etcd)));
  TRY(db.put_bucket(bucket::cluster, {{"clusterVersion", etcd.series().text()}}));
  TRY(db.put_bucket(bucket::members, {{id_text(id), member_json(member)}}));
  TRY(db.put_bucket(bucket::members_removed, {}));
  TRY(db.put_bucket(bucket::alarm, {}));
  TRY(db.finish());

  const std::string add_member =
      Message().number(1, 0).number(2, 0).number(3, id).bytes(4, member_json(member)).take();
  WalWriter log = TRY(WalWriter::create(wal_dir(data_dir), member.ids, Durability::durable));
  TRY(log.add_entry({.position = start, .changes_members = true, .data = add_member}));
  TRY(log.add_snapshot(start, id));
  TRY(log.finish(start));

  TRY(write_snap(snap_dir(data_dir), {start, {id}, v2_store_of(member, etcd)}, Durability::durable));
  return sync_member_dirs(data_dir);
}

Result<> create_empty_database(const Path& path, const Member& member) {
  // The first entry of a log only adds the first member.
  Records meta;
  set_consistent_index(meta, 1);
  BoltWriter db = TRY(BoltWriter::create(path, Durability::scratch));
  TRY(db.put_bucket(bucket::meta, meta));
  TRY(db.put_bucket(bucket::members, {{id_text(member.ids.member), member_json(member)}}));
  return db.finish();
}

Result<Replay> prepare_replay(const Path& data_dir, const std::vector<WalSegment>& wal, const Member& member,
                              const Version& etcd) {
  const std::uint64_t applied = TRY(summarize(TRY(BoltReader::open(db_file(data_dir))))).consistent_index;
  const RaftPosition start{.index = std::max<std::uint64_t>(applied, 1), .term = 1};
  TRY(write_snap(snap_dir(data_dir), {start, {nobody}, v2_store_of(member, etcd)}, Durability::scratch));
  if (applied == 0) {
    // etcd 3.4 records no index before the first write of a key.
    Records meta = TRY(TRY(BoltReader::open(db_file(data_dir))).read_all(bucket::meta));
    set_consistent_index(meta, start.index);
    BoltWriter db = TRY(BoltWriter::amend(db_file(data_dir), Durability::scratch));
    TRY(db.put_bucket(bucket::meta, meta));
    TRY(db.finish());
  }

  WalWriter log = TRY(WalWriter::create(wal_dir(data_dir), member.ids, Durability::scratch));
  TRY(log.add_snapshot(start, nobody));
  Replay replay;
  RaftPosition last = start;
  TRY(scan_wal(wal, WalScope::everything, [&](const WalEntry& entry) -> Result<> {
    // An index that comes again replaces the earlier entry, in the new log as in the old.
    if (entry.position.index <= start.index || entry.position.index > last.index + 1) {
      return {};
    }
    last = entry.position;
    replay.several_members |= entry.changes_members;
    return log.add_entry(entry.changes_members ? WalEntry{.position = last} : entry);
  }));
  replay.last_index = last.index;
  ++last.index;
  TRY(log.add_entry({.position = last, .data = end_marker_request()}));
  TRY(log.finish(last));
  return replay;
}

bool replay_is_done(const Path& data_dir) {
  const auto db = BoltReader::open(db_file(data_dir));
  if (!db) {
    return false;
  }
  const auto alarms = db->read_all(bucket::alarm);
  return alarms && alarms->contains(end_marker_key());
}

Result<> finish_replay(const Path& data_dir, const Replay& replay) {
  const BoltReader replayed = TRY(BoltReader::open(db_file(data_dir)));
  Records meta = TRY(replayed.read_all(bucket::meta));
  Records alarms = TRY(replayed.read_all(bucket::alarm));
  if (alarms.erase(end_marker_key()) == 0) {
    return fail("etcd did not apply the whole log");
  }
  set_consistent_index(meta, replay.last_index);
  BoltWriter db = TRY(BoltWriter::amend(db_file(data_dir), Durability::durable));
  TRY(db.put_bucket(bucket::meta, meta));
  TRY(db.put_bucket(bucket::alarm, alarms));
  return db.finish();
}

}  // namespace etcd_agent::store
