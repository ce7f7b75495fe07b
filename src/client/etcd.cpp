// The unary calls. Field numbers are those of etcd's rpc.proto, kv.proto and auth.proto.
#include "etcd_agent/client/etcd.hpp"

#include <protozero/pbf_writer.hpp>

#include "channel.hpp"
#include "etcd_agent/base/protobuf.hpp"
#include "etcd_agent/base/version.hpp"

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

bool read(const Field& field, KeyValue& value) {
  if (field.tag == 1) value.key = field.bytes;
  if (field.tag == 2) value.create_revision = field.integer();
  if (field.tag == 3) value.mod_revision = field.integer();
  if (field.tag == 4) value.version = field.integer();
  if (field.tag == 5) value.value = field.bytes;
  if (field.tag == 6) value.lease = field.integer();
  return true;
}

bool read(const Field& field, Range& range) {
  if (field.tag == header_tag) return read_revision(field, range.revision);
  if (field.tag == 2) return read_element(field, range.values);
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

struct LeaseAnswer {
  std::int64_t granted_ttl = 0;
};

bool read(const Field& field, LeaseAnswer& lease) {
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

template <class T>
Reply<T> decoded(const Reply<std::string>& reply) {
  if (!reply) return std::unexpected(reply.error());
  T value;
  if (!read_message(*reply, value)) return malformed_answer();
  return value;
}

Reply<> ignored(const Reply<std::string>& reply) {
  if (!reply) return std::unexpected(reply.error());
  return {};
}

std::string number_request(std::initializer_list<std::uint64_t> fields) {
  std::string request;
  protozero::pbf_writer writer(request);
  for (std::uint32_t tag = 1; const auto value : fields) writer.add_uint64(tag++, value);
  return request;
}

// Users and roles are both a list of names, and a call for each name that gives a list.
template <class Named, class Detail>
Reply<std::vector<Named>> described(Channel& channel, std::string_view list, std::string_view get,
                                    Timeout timeout) {
  const auto names = decoded<std::vector<std::string>>(channel.unary({list, "", true}, timeout));
  if (!names) return std::unexpected(names.error());
  std::vector<Named> all;
  for (const auto& name : *names) {
    std::string request;
    protozero::pbf_writer(request).add_string(1, name);
    auto details = decoded<std::vector<Detail>>(channel.unary({get, request, true}, timeout));
    if (details) {
      all.push_back({name, std::move(*details)});
    } else if (!details.error().message.contains("not found")) {  // deleted since the list was made
      return std::unexpected(details.error());
    }
  }
  return all;
}

}  // namespace

Etcd::Etcd(config::Endpoint endpoint, const Cancellation* cancellation)
    : channel_(std::make_unique<Channel>(std::move(endpoint), cancellation)) {}
Etcd::Etcd(Etcd&&) noexcept = default;
Etcd& Etcd::operator=(Etcd&&) noexcept = default;
Etcd::~Etcd() = default;

void Etcd::keep_connection(bool keep) { channel_->keep_connection(keep); }

Reply<std::string> Etcd::call(std::string_view method, std::string_view request, Timeout timeout) {
  return channel_->unary({method, request}, timeout);
}

Reply<Status> Etcd::status(Timeout timeout) {
  return decoded<Status>(call("Maintenance/Status", "", timeout));
}

Reply<std::int64_t> Etcd::ping(Timeout timeout) {
  const auto reply = range({.key = "health", .serializable = true, .keys_only = true}, timeout);
  if (!reply) return std::unexpected(reply.error());
  return reply->revision;
}

Reply<Range> Etcd::range(const RangeRequest& request, Timeout timeout) {
  std::string encoded;
  protozero::pbf_writer writer(encoded);
  writer.add_bytes(1, request.key);
  if (!request.end.empty()) writer.add_bytes(2, request.end);
  writer.add_int64(3, request.limit);
  writer.add_int64(4, request.revision);
  writer.add_bool(7, request.serializable);
  writer.add_bool(8, request.keys_only);
  writer.add_bool(9, request.count_only);
  return decoded<Range>(channel_->unary({"KV/Range", encoded, !request.serializable}, timeout));
}

Reply<std::vector<Alarm>> Etcd::alarms(Timeout timeout) {
  return decoded<std::vector<Alarm>>(channel_->unary({"Maintenance/Alarm", "", true}, timeout));
}

Reply<> Etcd::disarm(const Alarm& alarm, Timeout timeout) {
  constexpr std::uint64_t deactivate = 2;
  const auto request = number_request({deactivate, alarm.member_id, static_cast<std::uint64_t>(alarm.type)});
  return ignored(channel_->unary({"Maintenance/Alarm", request, true}, timeout));
}

Reply<> Etcd::compact(std::int64_t revision, Timeout timeout) {
  constexpr std::uint64_t physical = 1;
  const auto request = number_request({static_cast<std::uint64_t>(revision), physical});
  return ignored(channel_->unary({"KV/Compact", request, true}, timeout));
}

Reply<> Etcd::defragment(Timeout timeout) { return ignored(call("Maintenance/Defragment", "", timeout)); }

Reply<KvHash> Etcd::hash_kv(std::int64_t revision, Timeout timeout) {
  return decoded<KvHash>(
      call("Maintenance/HashKV", number_request({static_cast<std::uint64_t>(revision)}), timeout));
}

Reply<std::vector<Member>> Etcd::members(Timeout timeout) {
  return decoded<std::vector<Member>>(call("Cluster/MemberList", "", timeout));
}

Reply<std::optional<std::int64_t>> Etcd::lease_ttl(std::int64_t lease, Timeout timeout) {
  const auto request = number_request({static_cast<std::uint64_t>(lease)});
  const auto answer =
      decoded<LeaseAnswer>(channel_->unary({"Lease/LeaseTimeToLive", request, true}, timeout));
  if (!answer && !answer.error().message.contains("lease not found")) return std::unexpected(answer.error());
  return answer && answer->granted_ttl > 0 ? std::optional(answer->granted_ttl) : std::nullopt;
}

Reply<std::vector<User>> Etcd::users(Timeout timeout) {
  return described<User, std::string>(*channel_, "Auth/UserList", "Auth/UserGet", timeout);
}

Reply<std::vector<Role>> Etcd::roles(Timeout timeout) {
  return described<Role, Permission>(*channel_, "Auth/RoleList", "Auth/RoleGet", timeout);
}

Reply<AuthStatus> Etcd::auth_status(Timeout timeout) {
  // Trying the call will not do: etcd refuses an unknown method before it has read the request, and libcurl
  // then often reports a reset stream in place of the refusal.
  if (parse_version(TRY(status(timeout)).version).value_or(Version{}) < Version{3, 5, 0}) {
    return AuthStatus{.enabled = channel_->has_token()};
  }
  auto auth = TRY(decoded<AuthStatus>(channel_->unary({"Auth/AuthStatus", "", true}, timeout)));
  auth.revision = auth.revision.value_or(0);
  return auth;
}

}  // namespace etcd_agent::client
