// Field numbers are those of etcd's rpc.proto, kv.proto and auth.proto.
#include "answers.hpp"

#include "channel.hpp"
#include "etcd_agent/base/protobuf.hpp"

namespace etcd_agent::client {
namespace {

constexpr std::uint32_t header_tag = 1;

// Each read() takes one field into the type, and returns false if a nested message is malformed.
template <class T>
bool read_message(std::string_view message, T& into);

template <class T>
bool read_element(const Field& field, std::vector<T>& list) {
  return read_message(field.bytes, list.emplace_back());
}

struct Header {
  std::uint64_t cluster_id = 0;
  std::uint64_t member_id = 0;
  std::int64_t revision = 0;
};

bool read(const Field& field, Header& header) {
  if (field.tag == 1) header.cluster_id = field.number;
  if (field.tag == 2) header.member_id = field.number;
  if (field.tag == 3) header.revision = field.integer();
  return true;
}

bool read_revision(const Field& field, std::int64_t& revision) {
  Header header;
  const bool parsed = read_message(field.bytes, header);
  revision = header.revision;
  return parsed;
}

bool read(const Field& field, Status& status) {
  if (field.tag == header_tag) {
    Header header;
    if (!read_message(field.bytes, header)) return false;
    status.cluster_id = header.cluster_id;
    status.member_id = header.member_id;
    status.revision = header.revision;
  }
  if (field.tag == 2) status.version = field.bytes;
  if (field.tag == 3) status.db_size = field.integer();
  if (field.tag == 4) status.leader = field.number;
  if (field.tag == 5) status.raft_index = field.number;
  if (field.tag == 6) status.raft_term = field.number;
  if (field.tag == 7) status.raft_applied_index = field.number;
  if (field.tag == 8) status.errors.emplace_back(field.bytes);
  if (field.tag == 9) status.db_size_in_use = field.integer();
  if (field.tag == 10) status.learner = field.number != 0;
  return true;
}

bool read(const Field& field, Range& range) {
  if (field.tag == header_tag) return read_revision(field, range.revision);
  if (field.tag == 2) {
    const auto item = decode_key_value(field.bytes);
    if (!item) return false;
    range.values.push_back(*item);
  }
  if (field.tag == 3) range.more = field.number != 0;
  if (field.tag == 4) range.count = field.integer();
  return true;
}

bool read(const Field& field, Alarm& alarm) {
  if (field.tag == 1) alarm.member_id = field.number;
  if (field.tag == 2) alarm.type = static_cast<Alarm::Type>(field.number);
  return true;
}

bool read(const Field& field, KvHash& hash) {
  if (field.tag == header_tag) return read_revision(field, hash.revision);
  if (field.tag == 2) hash.hash = static_cast<std::uint32_t>(field.number);
  if (field.tag == 3) hash.compact_revision = field.integer();
  return true;
}

bool read(const Field& field, Member& member) {
  if (field.tag == 1) member.id = field.number;
  if (field.tag == 2) member.name = field.bytes;
  if (field.tag == 3) member.peer_urls.emplace_back(field.bytes);
  if (field.tag == 4) member.client_urls.emplace_back(field.bytes);
  if (field.tag == 5) member.learner = field.number != 0;
  return true;
}

bool read(const Field& field, Permission& permission) {
  if (field.tag == 1) permission.type = static_cast<Permission::Type>(field.number);
  if (field.tag == 2) permission.key = field.bytes;
  if (field.tag == 3) permission.end = field.bytes;
  return true;
}

bool read(const Field& field, AuthStatus& status) {
  if (field.tag == 2) status.enabled = field.number != 0;
  if (field.tag == 3) status.revision = field.number;
  return true;
}

bool read(const Field& field, LeaseAnswer& lease) {
  if (field.tag == 3) lease.ttl = field.integer();
  if (field.tag == 4) lease.granted_ttl = field.integer();
  return true;
}

// The answers that are a header and one repeated field.
template <class T>
bool read(const Field& field, std::vector<T>& list) {
  if (field.tag != 2) return true;
  if constexpr (std::is_same_v<T, std::string>) {
    list.emplace_back(field.bytes);
    return true;
  } else {
    return read_element(field, list);
  }
}

template <class T>
bool read_message(std::string_view message, T& into) {
  bool nested = true;
  return for_each_field(message, [&](const Field& field) { nested = read(field, into) && nested; }) && nested;
}

}  // namespace

template <class T>
Reply<T> decoded(const Reply<std::string>& reply) {
  if (!reply) return std::unexpected(reply.error());
  T value;
  if (!read_message(*reply, value)) return malformed_answer();
  return value;
}

template Reply<AuthStatus> decoded(const Reply<std::string>&);
template Reply<KvHash> decoded(const Reply<std::string>&);
template Reply<LeaseAnswer> decoded(const Reply<std::string>&);
template Reply<Range> decoded(const Reply<std::string>&);
template Reply<Status> decoded(const Reply<std::string>&);
template Reply<std::vector<Alarm>> decoded(const Reply<std::string>&);
template Reply<std::vector<Member>> decoded(const Reply<std::string>&);
template Reply<std::vector<Permission>> decoded(const Reply<std::string>&);
template Reply<std::vector<std::string>> decoded(const Reply<std::string>&);

}  // namespace etcd_agent::client
