#include "etcd_agent/store/database.hpp"

#include <algorithm>
#include <array>

#include "bytes.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::store {
namespace {

constexpr std::size_t revision_size = 17;
constexpr std::string_view consistent_index_key = "consistent_index";
constexpr std::array<std::string_view, 2> compaction_keys = {"scheduledCompactRev", "finishedCompactRev"};
// Leaves room for any number of bumps.
constexpr std::uint64_t largest_revision = std::uint64_t{1} << 62U;

Result<Revision> decode_revision(std::string_view key) {
  const bool tombstone = key.size() == revision_size + 1 && key.back() == 't';
  if ((key.size() != revision_size && !tombstone) || key[8] != '_' ||
      load_big_endian(key) > largest_revision) {
    return damage("{} is not a revision", to_hex(key.substr(0, 2 * revision_size)));
  }
  return Revision{static_cast<std::int64_t>(load_big_endian(key)),
                  static_cast<std::int64_t>(load_big_endian(key, 9)), tombstone};
}

Result<> visit_write(std::string_view key, std::string_view value, const WriteVisitor& visit) {
  Write write{.revision = TRY(decode_revision(key)), .encoded = value};
  // `etcdutl snapshot restore --bump-revision` leaves an empty record.
  if (value.empty()) {
    return {};
  }
  const auto decoded = decode_key_value(value);
  const KeyValue& item = write.item = decoded.value_or(KeyValue{});
  const bool plausible =
      write.revision.tombstone || (item.mod_revision == write.revision.main && item.version > 0 &&
                                   item.create_revision > 0 && item.create_revision <= item.mod_revision);
  if (!decoded || !plausible) {
    return damage("the record of revision {} is garbled", write.revision.main);
  }
  return visit ? visit(write) : Result<>{};
}

}  // namespace

std::string encode(const Revision& revision) {
  return big_endian(static_cast<std::uint64_t>(revision.main)) + '_' +
         big_endian(static_cast<std::uint64_t>(revision.sub)) + (revision.tombstone ? "t" : "");
}

std::string encode(const KeyValue& item) {
  Message message;
  const auto number = [&](std::uint32_t tag, std::int64_t value) {
    if (value != 0) {
      message.number(tag, static_cast<std::uint64_t>(value));
    }
  };
  message.bytes(1, item.key);
  number(2, item.create_revision);
  number(3, item.mod_revision);
  number(4, item.version);
  if (!item.value.empty()) {
    message.bytes(5, item.value);
  }
  number(6, item.lease);
  return message.take();
}

Result<> for_each_write(const BoltReader& db, const WriteVisitor& visit) {
  return db.for_each(bucket::key, [&](std::string_view key, std::string_view value) {
    return visit_write(key, value, visit);
  });
}

Result<> check_database(const BoltReader& db, const WriteVisitor& visit) {
  return db.check([&](std::string_view name, std::string_view key, std::string_view value) -> Result<> {
    if (name == bucket::key) {
      return visit_write(key, value, visit);
    }
    const bool protobuf = name == bucket::lease || name == "authUsers" || name == "authRoles";
    if (protobuf && !for_each_stored_field(value, [](const Field&) {})) {
      return damage("a record of the {} bucket is garbled", name);
    }
    return {};
  });
}

Result<DatabaseSummary> summarize(const BoltReader& db) {
  DatabaseSummary summary;
  const Records meta = TRY(db.read_all(bucket::meta));
  if (const auto found = meta.find(consistent_index_key); found != meta.end()) {
    if (found->second.size() != sizeof summary.consistent_index) {
      return damage("its raft index is garbled");
    }
    summary.consistent_index = load_big_endian(found->second);
  }
  for (const std::string_view key : compaction_keys) {
    if (const auto found = meta.find(key); found != meta.end()) {
      summary.compacted = std::max(summary.compacted, TRY(decode_revision(found->second)).main);
    }
  }
  summary.revision = std::max(summary.revision, summary.compacted);
  if (const auto last = TRY(db.last_key(bucket::key))) {
    summary.revision = std::max(summary.revision, TRY(decode_revision(*last)).main);
  }
  summary.members = TRY(db.read_all(bucket::members)).size();
  const Records cluster = TRY(db.read_all(bucket::cluster));
  if (const auto found = cluster.find("clusterVersion"); found != cluster.end()) {
    const auto version = parse_version(found->second);
    if (!version) {
      return damage("its cluster version is garbled");
    }
    // A new cluster says 3.0 until all its members have been heard.
    if (*version != Version{3, 0, 0}) {
      summary.cluster_version = *version;
    }
  }
  return summary;
}

void mark_compacted(Records& meta, std::int64_t revision) {
  for (const std::string_view key : compaction_keys) {
    meta[std::string(key)] = encode(Revision{.main = revision});
  }
}

void set_consistent_index(Records& meta, std::uint64_t index) {
  meta[std::string(consistent_index_key)] = big_endian(index);
}

bool add_lease(Records& leases, std::int64_t id, std::int64_t ttl_seconds) {
  const auto number = static_cast<std::uint64_t>(id);
  const auto [lease, added] = leases.try_emplace(big_endian(number));
  if (added) {
    lease->second = Message().number(1, number).number(2, static_cast<std::uint64_t>(ttl_seconds)).take();
  }
  return added;
}

}  // namespace etcd_agent::store
