// Decisions about a cluster of several members, from what its members say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/time.hpp"
#include "etcd_agent/base/version.hpp"

namespace etcd_agent::policy {

struct Member {
  std::uint64_t id = 0;
  std::string name;
  std::string peer_url;
  std::string client_url;  // empty until it has first served
  bool learner = false;
  bool reachable = false;  // at its peer port
  // From its own status, which it gives only once it has had a quorum.
  bool answers = false;
  std::uint64_t follows = 0;
  std::string version;
  std::int64_t db_size = 0;
  std::uint64_t applied_index = 0;

  [[nodiscard]] bool has_served() const { return !client_url.empty(); }
};

struct ClusterView {
  std::uint64_t id = 0;  // 0: no member answered
  std::vector<Member> members;
  std::string doubt;  // something is there, but what it said could not be used
  Strings silent;  // other hosts' peer URLs that neither answered nor refused: an etcd may run there unseen

  [[nodiscard]] const Member* find(std::uint64_t member_id) const;
  [[nodiscard]] const Member* find_named(std::string_view name) const;
  [[nodiscard]] const Member* find_at(std::string_view peer_url) const;
  // Only one that says so itself: a leader that has lost its quorum steps down.
  [[nodiscard]] const Member* leader() const;
  [[nodiscard]] std::uint64_t lag_of(const Member& member) const;
  [[nodiscard]] bool is_healthy(const Member& member) const;
  [[nodiscard]] bool majority_is_reachable() const;
  [[nodiscard]] Strings unreachable() const;
};

// A restore gives its cluster an ID that holds the time, so that old members can tell that they were left
// behind.
[[nodiscard]] std::uint64_t successor_cluster_id(WallTime time, std::uint64_t predecessor);
[[nodiscard]] bool supersedes(std::uint64_t cluster, std::uint64_t other);

// Each gives the reason against, if there is one.
[[nodiscard]] std::optional<std::string> objection_to_removal(const ClusterView& view, const Member& member);
[[nodiscard]] std::optional<std::string> objection_to_addition(const ClusterView& view);
[[nodiscard]] std::optional<std::string> objection_to_absence(const ClusterView& view, const Member& member);

// The healthy voter that is furthest along, the leader aside.
[[nodiscard]] const Member* best_successor(const ClusterView& view);

// Whose daemon takes the backups, in order: the leader's, and failing that a healthy voter's.
[[nodiscard]] std::vector<const Member*> backup_rota(const ClusterView& view);

// This host, before a start.
struct Candidate {
  enum class Data : std::uint8_t { absent, damaged, sound };
  std::string name;
  std::string peer_url;
  Data data = Data::absent;
  std::uint64_t member_id = 0;  // in the data, if it can be read
  std::uint64_t cluster_id = 0;
  bool has_served = false;        // with this data
  bool had_database = false;      // any, ever
  bool removed = false;           // for certain, by its own db or another member's
  bool heard_of_removal = false;  // at an earlier look
  bool has_rival = false;         // at an earlier look, the others had founded this data's cluster again
  bool may_found = false;
  bool told_to_found = false;     // by `init`
  std::uint64_t founding_id = 0;  // of the cluster that the configured table would found
};

struct Seating {
  enum class Way : std::uint8_t {
    resume,  // on the data as it is
    found,   // with the others of the table
    join,    // with no data, after what `leave` and `enter` ask for
    wait,
  };
  Way way = Way::wait;
  std::string reason;
  std::uint64_t leave = 0;  // this host's entry, to be removed first
  bool enter = false;       // a learner's entry is to be added
};

// Founded twice, a cluster has the same IDs twice, and raft would mix the two logs. Only a leader's word
// shows it, so the answer must be remembered.
[[nodiscard]] bool is_founded_again(const Candidate& candidate, const ClusterView& view);

[[nodiscard]] Seating choose_seating(const Candidate& candidate, const ClusterView& view);

}  // namespace etcd_agent::policy
