#include "etcd_agent/policy/known_bugs.hpp"

#include <algorithm>
#include <array>

namespace etcd_agent::policy {
namespace {

constexpr std::string_view lone_member_bug = "a lone member can lose an acknowledged write in a crash";
constexpr std::string_view compaction_bug = "a crash during a compaction can lower the revision";
constexpr std::string_view watch_bug = "a watch from the compacted revision can miss a deletion";
constexpr std::string_view catch_up_bug =
    "a member that catches up while it defragments can corrupt its data";

constexpr auto bug_table = std::to_array<KnownBug>({
    {{3, 4, 4}, "an interrupted defragmentation can corrupt the data", true},
    {{3, 4, 8}, "a restart can apply changes to users and roles twice, and then lose writes", true},
    {{3, 4, 21}, lone_member_bug, true},
    {{3, 4, 32}, compaction_bug},
    {{3, 4, 36}, watch_bug},
    {{3, 4, 38}, catch_up_bug},
    {{3, 5, 3}, "a member that is killed under load can lose committed writes", true},
    {{3, 5, 5}, lone_member_bug, true},
    {{3, 5, 6}, "a crash during a defragmentation can leave members at different revisions", true},
    {{3, 5, 14}, compaction_bug},
    {{3, 5, 18}, watch_bug},
    {{3, 5, 23}, catch_up_bug},
    {{3, 6, 5}, catch_up_bug},
});

}  // namespace

std::vector<KnownBug> known_bugs(Version version) {
  std::vector<KnownBug> bugs;
  std::ranges::copy_if(bug_table, std::back_inserter(bugs), [&](const KnownBug& bug) {
    return bug.fixed_in.series() == version.series() && version < bug.fixed_in;
  });
  return bugs;
}

}  // namespace etcd_agent::policy
