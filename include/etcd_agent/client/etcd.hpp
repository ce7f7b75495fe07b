// etcd's native gRPC API. Calls block, each for at most its timeout, and never use a proxy.
// One thread uses an Etcd at a time; any other ends its calls through the Cancellation.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/base/key_value.hpp"
#include "etcd_agent/client/reply.hpp"
#include "etcd_agent/config/endpoint.hpp"

namespace etcd_agent::client {

struct Status {
  std::string version;
  std::uint64_t cluster_id = 0;
  std::uint64_t member_id = 0;
  std::uint64_t leader = 0;  // 0: none
  std::int64_t revision = 0;
  std::int64_t db_size = 0;
  std::int64_t db_size_in_use = 0;
  std::uint64_t raft_index = 0;
  std::uint64_t raft_applied_index = 0;
  std::uint64_t raft_term = 0;
  bool learner = false;
  std::vector<std::string> errors;
};

struct RangeRequest {
  std::string key;
  std::string end;  // empty: that one key; a single zero byte: every key from `key` on
  std::int64_t limit = 0;
  std::int64_t revision = 0;
  bool serializable = false;
  bool keys_only = false;
  bool count_only = false;

  static RangeRequest everything() { return {.key = std::string(1, '\0'), .end = std::string(1, '\0')}; }
};

struct Range {
  std::int64_t revision = 0;  // the store's current one
  std::vector<KeyValue> values;
  bool more = false;
  std::int64_t count = 0;
  std::shared_ptr<const void> answer;  // what `values` view
};

struct Alarm {
  enum class Type : std::uint8_t { none = 0, no_space = 1, corrupt = 2 };
  std::uint64_t member_id = 0;
  Type type = Type::none;
};

struct KvHash {
  std::uint32_t hash = 0;
  std::int64_t compact_revision = 0;
  std::int64_t revision = 0;  // the store's current one
};

struct Member {
  std::uint64_t id = 0;
  std::string name;  // empty until it has started
  std::vector<std::string> peer_urls;
  std::vector<std::string> client_urls;
  bool learner = false;
};

struct User {
  std::string name;
  std::vector<std::string> roles;
};

struct Permission {
  enum class Type : std::uint8_t { read = 0, write = 1, read_write = 2 };
  Type type = Type::read;
  std::string key;
  std::string end;
};

struct Role {
  std::string name;
  std::vector<Permission> permissions;
};

struct AuthStatus {
  bool enabled = false;
  std::optional<std::uint64_t> revision;  // etcd 3.4 has none, and there `enabled` means "we hold a token"
};

// The changes of every key, in order. Memory follows the largest event, not the largest response.
class Watch {
 public:
  struct Item {
    enum class Kind : std::uint8_t {
      idle,      // nothing came in time
      event,     // `event` is an encoded mvccpb.Event, valid until the next call
      boundary,  // every revision delivered so far is whole
    };
    Kind kind = Kind::idle;
    std::string_view event;
  };

  struct State;
  explicit Watch(std::unique_ptr<State> state);
  Watch(Watch&&) noexcept;
  Watch& operator=(Watch&&) noexcept;
  ~Watch();

  // Fails with Failure::compacted if the next revision is gone. With `linger`, a read from the network is
  // put off for that long, so that a busy stream is taken in batches.
  Reply<Item> next(Timeout wait, Timeout linger = {});
  // The store's revision when the watch began.
  [[nodiscard]] std::int64_t created_at() const;

 private:
  std::unique_ptr<State> state_;
};

class Channel;

class Etcd {
 public:
  // Connects at the first call. A wildcard address (0.0.0.0, [::]) is reached through loopback; the server's
  // chain is then verified, but not its name. `cancellation` must outlive this object and its watches.
  explicit Etcd(config::Endpoint endpoint, const Cancellation* cancellation = nullptr);
  Etcd(Etcd&&) noexcept;
  Etcd& operator=(Etcd&&) noexcept;
  ~Etcd();

  // Off at first: each call has its own connection. On, one is kept for up to a minute, which saves the TLS
  // handshake, but etcd waits for it when it shuts down. Turning it off closes the connection.
  void keep_connection(bool keep);
  // For a client that asks regularly: keeps a TLS connection for ten minutes, and a plain one not at all.
  void save_handshakes();

  Reply<Status> status(Timeout timeout);
  // A serializable read of one key, which needs neither quorum nor disk. Gives the revision.
  Reply<std::int64_t> ping(Timeout timeout);
  Reply<Range> range(const RangeRequest& request, Timeout timeout);
  // Goes through raft and the WAL, yet changes no key: the write-path probe.
  Reply<std::vector<Alarm>> alarms(Timeout timeout);
  Reply<> disarm(const Alarm& alarm, Timeout timeout);
  // Returns once the old versions are gone from the db. Failure::compacted: it had been done already.
  Reply<> compact(std::int64_t revision, Timeout timeout);
  Reply<> defragment(Timeout timeout);
  Reply<KvHash> hash_kv(std::int64_t revision, Timeout timeout);  // revision 0: the current one
  Reply<std::vector<Member>> members(Timeout timeout);
  // The TTL in seconds that the lease was granted with; nothing if it has ended.
  Reply<std::optional<std::int64_t>> lease_ttl(std::int64_t lease, Timeout timeout);
  // False if there is such a lease already.
  Reply<bool> grant_lease(std::int64_t lease, std::chrono::seconds ttl, Timeout timeout);
  // False if it has ended.
  Reply<bool> renew_lease(std::int64_t lease, Timeout timeout);
  Reply<> revoke_lease(std::int64_t lease, Timeout timeout);
  Reply<std::vector<User>> users(Timeout timeout);
  Reply<std::vector<Role>> roles(Timeout timeout);
  Reply<AuthStatus> auth_status(Timeout timeout);

  // Streams the db and its SHA-256, unchecked. `timeout` bounds each silence, not the whole.
  Reply<> snapshot(const std::function<Result<void>(std::string_view)>& sink, Timeout timeout);
  // Watches every key from that revision on, over a connection of its own.
  Reply<Watch> watch(std::int64_t from_revision, Timeout timeout);

  Reply<> add_learner(const std::string& peer_url, Timeout timeout);
  Reply<> remove_member(std::uint64_t id, Timeout timeout);
  // Fails until the learner has caught up.
  Reply<> promote_member(std::uint64_t id, Timeout timeout);
  Reply<> change_peer_url(std::uint64_t id, const std::string& peer_url, Timeout timeout);
  // Only the leader takes this call.
  Reply<> move_leader(std::uint64_t to, Timeout timeout);

 private:
  Reply<std::string> call(std::string_view method, std::string_view request, Timeout timeout);

  std::unique_ptr<Channel> channel_;
};

}  // namespace etcd_agent::client
