// Which chain a restore reads. It never changes to another history because the right one is damaged.
#include <algorithm>
#include <ranges>
#include <set>

#include "etcd_agent/backup/plan.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::backup {
namespace {

using Chains = std::vector<Chain>;

// Whether a revision means the same in both.
bool same_history(const Chain& one, const Chain& other) {
  return one.identity == other.identity &&
         (one.timeline == other.timeline || (!one.abandoned && !other.abandoned));
}

std::string what_is_there(const Chains& chains) {
  const auto& oldest =
      *std::ranges::min_element(chains, {}, [](const Chain& chain) { return chain.full.time; });
  return fmt::format(
      "The backups run from revision {} ({}) to {} ({}); `etcd-agent backup list` shows them all",
      oldest.full.revision, format_time(oldest.full.time), chains.back().last_revision(),
      format_time(chains.back().last_time()));
}

// Of `like`'s history, the nearest full snapshot above the revision.
const Chain* next_full_above(const Chains& chains, const Chain& like, std::int64_t revision) {
  const Chain* next = nullptr;
  for (const Chain& chain : chains) {
    if (same_history(chain, like) && chain.full.revision > revision &&
        (next == nullptr || chain.full.revision <= next->full.revision)) {
      next = &chain;
    }
  }
  return next;
}

// Whether the later state is of a history that replaced the plan's, or further along the same one.
bool supersedes(const Headless& later, const Plan& plan) {
  const Chain& chain = plan.chain;
  if (later.identity.database != chain.identity.database) {
    return later.last_time > chain.last_time();
  }
  return chain.abandoned || std::pair(later.identity.generation, later.last_revision) >
                                std::pair(chain.identity.generation, plan.revision);
}

class Chooser {
 public:
  Chooser(Source& source, const Point& point, const Workshop& workshop)
      : source_(source), point_(point), workshop_(workshop) {}

  Result<Plan> choose() {
    chains_ = TRY(source_.chains());
    if (chains_.empty()) {
      return fail("there are no backups in {}. Name a snapshot file, a repository or a remote with --from",
                  source_.describe());
    }
    Plan plan = TRY(point_.revision ? by_revision(*point_.revision)
                    : point_.time   ? by_time(*point_.time)
                                    : furthest_from(chains_.back()));
    if (!plan.obstacle.empty()) {
      return fail("{0}. The latest point before it is revision {1} ({2}): give --revision {1}", plan.obstacle,
                  plan.revision, format_time(plan.time));
    }
    if (point_.revision && plan.revision != *point_.revision) {
      return in_no_backup();
    }
    if (plan.revision < plan.chain.full.revision) {
      plan.notes.push_back(
          fmt::format("Revision {} is read from the history inside the later snapshot of revision {}",
                      plan.revision, plan.chain.full.revision));
    }
    if (plan.chain.abandoned) {
      plan.notes.emplace_back("These backups are of an abandoned history: etcd went on with other data");
    }
    add_alternatives(plan);
    return plan;
  }

  // The last of `headless` that has a later state than the plan's.
  [[nodiscard]] const Headless* later_than(const Plan& plan, const std::vector<Headless>& headless) const {
    for (const Headless& timeline : headless | std::views::reverse) {
      // Its snapshot may have arrived between the two listings.
      const bool has_chain = std::ranges::find(chains_, timeline.name, &Chain::timeline) != chains_.end();
      if (!has_chain && !timeline.abandoned && supersedes(timeline, plan)) {
        return &timeline;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool is_of_newest_timeline(const Plan& plan) const {
    return plan.chain.timeline == chains_.back().timeline;
  }

 private:
  [[nodiscard]] std::unexpected<Error> in_no_backup() const {
    return fail("revision {} is in no backup. {}", point_.revision.value_or(0), what_is_there(chains_));
  }

  Result<Plan> by_time(Time time) {
    const Chain* best = nullptr;
    for (const Chain& chain : chains_) {
      if (chain.full.time <= time && (best == nullptr || chain.full.time >= best->full.time)) {
        best = &chain;
      }
    }
    if (best == nullptr) {
      return fail("there is no backup from before {}. {}", format_time(time), what_is_there(chains_));
    }
    return furthest_from(*best);
  }

  Result<Plan> by_revision(std::int64_t revision) {
    for (const Chain& chain : chains_ | std::views::reverse) {
      if (chain.full.revision <= revision && revision <= chain.furthest_revision()) {
        Plan plan = TRY(furthest_from(chain));
        const Chain* later = arrived(plan) ? nullptr : next_full_above(chains_, chain, revision);
        return later != nullptr && TRY(remembers(*later, revision))
                   ? survey(source_, *later, point_, workshop_)
                   : std::move(plan);
      }
    }
    std::vector<const Chain*> later;  // one for each history, the newest first
    for (const Chain& chain : chains_ | std::views::reverse) {
      const Chain* next = next_full_above(chains_, chain, revision);
      if (next != nullptr && !contains(later, next)) {
        later.push_back(next);
      }
    }
    for (const Chain* chain : later) {
      // The merge finds that out too, so the last is not unpacked twice.
      if (chain == later.back() || TRY(remembers(*chain, revision))) {
        return survey(source_, *chain, point_, workshop_);
      }
    }
    // Another tool's snapshot can be newer than its name.
    return chains_.back().identity.database.empty() ? survey(source_, chains_.back(), point_, workshop_)
                                                    : in_no_backup();
  }

  // Whether its full snapshot is sound, and not compacted past the revision.
  Result<bool> remembers(const Chain& chain, std::int64_t revision) {
    const auto db = unpack_to_scratch(source_, chain.full, workshop_);
    const auto summary = db ? store::summarize(*db) : std::unexpected(db.error());
    if (!summary && !store::is_damage(summary.error())) {
      return std::unexpected(summary.error());
    }
    return summary && summary->compacted <= revision;
  }

  [[nodiscard]] bool arrived(const Plan& plan) const {
    if (point_.revision) {
      return plan.revision == *point_.revision;
    }
    // By time, only a change that was captured as it was made shows the arrival. A late one leaves a note.
    return plan.obstacle.empty() &&
           (!point_.time || (plan.notes.empty() && plan.revision < plan.chain.furthest_revision()));
  }

  // A controller's timeline goes on after a failover and back, so several can hold a revision. One may have
  // what another has lost, or have been the one that was capturing at the time.
  Result<Plan> furthest_from(const Chain& first) {
    Plan plan = TRY(survey(source_, first, point_, workshop_));
    if (first.identity.database.empty()) {
      return plan;
    }
    std::set<std::string> tried{first.timeline};
    for (const Chain& chain : chains_ | std::views::reverse) {
      const bool begins_in_time = chain.full.time <= point_.time.value_or(Time::max()) &&
                                  chain.full.revision <= point_.revision.value_or(newest_revision);
      if (arrived(plan) || !same_history(chain, first) || !begins_in_time ||
          chain.furthest_revision() <= plan.revision || !tried.insert(chain.timeline).second) {
        continue;
      }
      Plan other = TRY(survey(source_, chain, point_, workshop_));
      const bool ran_out = other.revision >= chain.furthest_revision() && other.revision != point_.revision &&
                           other.revision < first.furthest_revision();
      if (ran_out && other.obstacle.empty()) {
        other.obstacle = plan.obstacle;
      }
      if (other.revision > plan.revision) {
        plan = std::move(other);
      }
    }
    return plan;
  }

  void add_alternatives(Plan& plan) const {
    for (const Chain& chain : chains_ | std::views::reverse) {
      if (chain.identity != plan.chain.identity || chain.full.name == plan.chain.full.name ||
          chain.full.revision > plan.revision) {
        continue;
      }
      if (same_history(chain, plan.chain) && chain.furthest_revision() >= plan.revision) {
        plan.spares.push_back(chain);
      } else if (chain.last_revision() < plan.revision) {
        plan.other_chains = std::max(plan.other_chains, chain.last_revision());
      }
    }
    const std::int64_t passed = std::max(plan.revision, plan.chain.full.revision);
    if (const Chain* later = next_full_above(chains_, plan.chain, passed)) {
      plan.spares.push_back(*later);
    }
  }

  Source& source_;
  const Point& point_;
  const Workshop& workshop_;
  Chains chains_;
};

}  // namespace

Result<Plan> make_plan(Source& source, const Point& point, const Workshop& workshop) {
  const auto headless = TRY(source.headless());
  Chooser chooser(source, point, workshop);
  Plan plan = TRY(chooser.choose());
  const Headless* later = chooser.later_than(plan, headless);
  if (later != nullptr && point.is_latest()) {
    return fail(
        "the latest state cannot be restored: the data went on to revision {0} in timeline {1}, whose full "
        "snapshot is not in {2}. If that is still being written or uploaded, try again. To go back to "
        "revision {3} ({4}) all the same, give --revision {3}",
        later->last_revision, later->name, source.describe(), plan.revision, format_time(plan.time));
  }
  if (point.time && plan.revision >= plan.chain.furthest_revision() &&
      (later != nullptr || !chooser.is_of_newest_timeline(plan))) {
    plan.notes.push_back(
        fmt::format("This run of backups ends at {}; changes between then and {} are not in {}",
                    format_time(plan.time), format_time(*point.time), source.describe()));
  }
  return plan;
}

Result<Plan> plan_newest_chain(Source& source, const Workshop& workshop) {
  const Point latest;
  return Chooser(source, latest, workshop).choose();
}

}  // namespace etcd_agent::backup
