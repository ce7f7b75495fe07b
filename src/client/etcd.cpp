// The unary calls. Field numbers are those of etcd's rpc.proto.
#include "etcd_agent/client/etcd.hpp"

#include <protozero/pbf_writer.hpp>

#include "answers.hpp"
#include "channel.hpp"
#include "etcd_agent/base/version.hpp"

namespace etcd_agent::client {
namespace {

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

void Etcd::save_handshakes() { channel_->save_handshakes(); }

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
  const auto answer = std::make_shared<const Reply<std::string>>(
      channel_->unary({"KV/Range", encoded, !request.serializable}, timeout));
  Range range = TRY(decoded<Range>(*answer));
  range.answer = answer;
  return range;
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

Reply<bool> Etcd::grant_lease(std::int64_t lease, std::chrono::seconds ttl, Timeout timeout) {
  const auto request =
      number_request({static_cast<std::uint64_t>(ttl.count()), static_cast<std::uint64_t>(lease)});
  const auto granted = call("Lease/LeaseGrant", request, timeout);
  if (!granted && !granted.error().message.contains("already exists"))
    return std::unexpected(granted.error());
  return granted.has_value();
}

// A stream, which with one request has one answer.
Reply<bool> Etcd::renew_lease(std::int64_t lease, Timeout timeout) {
  const auto request = number_request({static_cast<std::uint64_t>(lease)});
  return TRY(decoded<LeaseAnswer>(channel_->unary({"Lease/LeaseKeepAlive", request, true}, timeout))).ttl > 0;
}

Reply<> Etcd::revoke_lease(std::int64_t lease, Timeout timeout) {
  return ignored(call("Lease/LeaseRevoke", number_request({static_cast<std::uint64_t>(lease)}), timeout));
}

Reply<> Etcd::add_learner(const std::string& peer_url, Timeout timeout) {
  std::string request;
  protozero::pbf_writer writer(request);
  writer.add_string(1, peer_url);
  writer.add_bool(2, true);
  return ignored(call("Cluster/MemberAdd", request, timeout));
}

Reply<> Etcd::remove_member(std::uint64_t id, Timeout timeout) {
  return ignored(call("Cluster/MemberRemove", number_request({id}), timeout));
}

Reply<> Etcd::promote_member(std::uint64_t id, Timeout timeout) {
  return ignored(call("Cluster/MemberPromote", number_request({id}), timeout));
}

Reply<> Etcd::change_peer_url(std::uint64_t id, const std::string& peer_url, Timeout timeout) {
  std::string request = number_request({id});
  protozero::pbf_writer(request).add_string(2, peer_url);
  return ignored(call("Cluster/MemberUpdate", request, timeout));
}

Reply<> Etcd::move_leader(std::uint64_t to, Timeout timeout) {
  return ignored(call("Maintenance/MoveLeader", number_request({to}), timeout));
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
