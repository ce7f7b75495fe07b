#include "etcd_agent/policy/backups.hpp"

#include <algorithm>
#include <set>

namespace etcd_agent::policy {
namespace {

constexpr Duration tolerated_clock_step = 1h;

// The newest full in each of the last `count` periods that have one.
void keep_one_per_period(std::span<const StoredChain> chains, Duration period, int count,
                         std::vector<Kept>& kept) {
  constexpr Duration epoch_to_monday = 72h;  // the epoch was a Thursday
  std::set<std::int64_t> seen;
  for (auto index = chains.size(); index > 0 && std::ssize(seen) < count; --index) {
    if (seen.insert((chains[index - 1].time.time_since_epoch() + epoch_to_monday) / period).second) {
      kept[index - 1].full = true;
    }
  }
}

std::vector<Kept> never_deleted(std::span<const StoredChain> chains) {
  std::vector<Kept> kept(chains.size());
  bool after_pin = false;
  for (std::size_t index = 0; index < chains.size(); ++index) {
    after_pin = chains[index].pinned || (after_pin && chains[index].continues_previous);
    kept[index] = {.full = chains[index].pinned, .changes = after_pin};
  }
  kept.back() = {.full = true, .changes = true};
  return kept;
}

std::uint64_t bytes_kept(const StoredChain& chain, Kept kept) {
  return (kept.full ? chain.full_bytes : 0) + (kept.changes ? chain.change_bytes : 0);
}

}  // namespace

std::optional<std::string> full_due(const ChainGrowth& chain, const config::Backup& settings, WallTime now) {
  if (chain.revisions >= settings.chain_revisions) {
    return fmt::format("the chain has grown by {} revisions", chain.revisions);
  }
  // Only whole chains can be deleted, so several must fit the size limit.
  if (chain.revisions > 0 && chain.change_bytes >= std::min(settings.chain_size, settings.max_size / 4)) {
    return fmt::format("the chain has grown by {}", format_size(chain.change_bytes));
  }
  const Duration age = now - chain.full_time;
  if (age < -tolerated_clock_step && chain.revisions > 0)
    return "the last full snapshot is dated in the future";
  if (age < settings.full_interval) return std::nullopt;
  if (!settings.full_window || settings.full_window->contains(now)) return "it is scheduled";
  if (age >= settings.full_interval + 24h) return "the last window was missed";
  return std::nullopt;
}

std::vector<Kept> plan_retention(std::span<const StoredChain> chains, const config::Backup& settings,
                                 std::uint64_t max_bytes, WallTime now) {
  if (chains.empty()) return {};
  std::vector<Kept> kept(chains.size());
  std::fill_n(kept.rbegin(), std::min<std::size_t>(settings.keep, kept.size()), Kept{true, true});
  keep_one_per_period(chains, 1h, settings.keep_hourly, kept);
  keep_one_per_period(chains, 24h, settings.keep_daily, kept);
  keep_one_per_period(chains, 7 * 24h, settings.keep_weekly, kept);

  const auto least = never_deleted(chains);
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < chains.size(); ++index) {
    const auto& chain = chains[index];
    auto& verdict = kept[index];
    if (settings.max_age && now - (verdict.changes ? chain.end : chain.time) > *settings.max_age)
      verdict = {};
    verdict.full = verdict.full || least[index].full || chain.proved;
    verdict.changes = verdict.changes || least[index].changes || chain.proved;
    total += bytes_kept(chain, verdict);
  }
  // Oldest first, but the one known to restore goes last.
  for (const bool proved : {false, true}) {
    for (std::size_t index = 0; index < chains.size() && total > max_bytes; ++index) {
      if (chains[index].proved != proved) continue;
      total -= bytes_kept(chains[index], kept[index]) - bytes_kept(chains[index], least[index]);
      kept[index] = least[index];
    }
  }
  return kept;
}

}  // namespace etcd_agent::policy
