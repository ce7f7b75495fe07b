#include "etcd_agent/backup/check.hpp"

#include <algorithm>

#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/store/database.hpp"
#include "full.hpp"

namespace etcd_agent::backup {
namespace {

Result<> check_full(Source& source, const Full& full) {
  SnapshotHash hash;
  TRY(source.read_full(full, [&](std::string_view bytes) {
    hash.add(bytes);
    return Result<>();
  }));
  return during(full.name + " is damaged", hash.check());
}

// Reads the changes up to `limit`, or to the end.
Result<Reached> check_changes(Source& source, const Chain& chain, std::int64_t limit) {
  return read_changes(source, chain, chain.full.revision,
                      [&](const Change& change) { return Result<bool>(change.revision <= limit); });
}

// Another tool's snapshot can be newer than its name, and so close what looks like a gap after it.
void correct_revision(Source& source, Chain& chain) {
  if (!chain.identity.database.empty() || chain.segments.empty() ||
      chain.segments.front().first_revision <= chain.full.revision + 1) {
    return;
  }
  const auto unpacked = unpack_to_scratch(source, chain.full, {.scratch_dir = "/var/tmp"});
  if (!unpacked) return;  // check_full says why
  if (const auto summary = store::summarize(*unpacked)) chain.full.revision = summary->revision;
}

}  // namespace

Result<> check_chain(Source& source, const Chain& chain) {
  TRY(check_full(source, chain.full));
  const auto reached = TRY(check_changes(source, chain, newest_revision));
  if (!reached.obstacle.empty()) return fail("{}", reached.obstacle);
  return {};
}

Result<std::vector<ChainVerdict>> check_source(Source& source) {
  std::vector<ChainVerdict> verdicts;
  auto chains = TRY(source.chains());
  for (auto chain = chains.begin(); chain != chains.end(); ++chain) {
    const auto next = std::find_if(chain + 1, chains.end(),
                                   [&](const Chain& later) { return later.timeline == chain->timeline; });
    const auto limit = next == chains.end() ? newest_revision : next->full.revision;
    TRY(source.prefetch(*chain, limit));
    if (!chain->full.pruned) correct_revision(source, *chain);
    auto reached = TRY(check_changes(source, *chain, limit));
    const bool changes_pruned = chain->full.pruned && reached.revision >= chain->last_revision();
    if (reached.revision >= limit || changes_pruned) reached.obstacle.clear();
    if (const auto full = check_full(source, chain->full); !full) {
      reached = {.obstacle =
                     full.error().message + (reached.obstacle.empty() ? "" : "; " + reached.obstacle)};
    }
    verdicts.push_back({*chain, reached.revision, std::move(reached.obstacle)});
  }
  // What retention deleted while this ran is not damage.
  if (std::ranges::any_of(verdicts, [](const ChainVerdict& verdict) { return !verdict.problem.empty(); })) {
    const auto remaining = TRY(source.chains());
    std::erase_if(verdicts, [&](const ChainVerdict& verdict) {
      return std::ranges::none_of(
          remaining, [&](const Chain& chain) { return chain.full.name == verdict.chain.full.name; });
    });
    if (verdicts.empty() && !remaining.empty()) return check_source(source);
  }
  return verdicts;
}

}  // namespace etcd_agent::backup
