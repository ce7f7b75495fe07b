#include "etcd_agent/backup/compare.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <set>

#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/store/database.hpp"

namespace etcd_agent::backup {
namespace {

constexpr std::size_t examples_shown = 5;

// A watch gives a deletion its revision, and the db does not.
std::uint64_t digest_of(const KeyValue& item, bool deleted) {
  return hash_of(deleted ? KeyValue{.key = item.key} : item);
}

// Nothing is taken from a snapshot until all of it has proved well formed.
Result<store::BoltReader> unpack_checked(Source& source, const Full& full, const Workshop& workshop) {
  auto db = TRY(unpack_to_scratch(source, full, workshop));
  TRY(during(full.name + " is damaged", store::check_database(db)));
  return db;
}

// A revision's record never changes, so the two sides are matched by revision.
class Matcher {
 public:
  explicit Matcher(const store::DatabaseSummary& summary) : summary_(summary) {}

  Result<> load(const store::BoltReader& db) {
    TRY(store::check_database(db, [&](const store::Write& write) -> Result<> {
      records_.push_back(
          {{write.revision.main, write.revision.sub}, digest_of(write.item, write.revision.tombstone)});
      return {};
    }));
    result_.records = std::ssize(records_);
    return {};
  }

  Comparison take() { return std::move(result_); }

  void note_unreadable(std::string problem) { result_.unreadable.push_back(std::move(problem)); }

  Result<> match(Source& source, const Chain& chain, const store::BoltReader& snapshot) {
    gone_.clear();
    TRY(store::for_each_write(snapshot, [&](const store::Write& write) -> Result<> {
      expect(write.revision, write.item);
      return {};
    }));
    const Reached reached =
        TRY(read_changes(source, chain, chain.full.revision, [&](const Change& change) -> Result<bool> {
          std::int64_t sub = 0;
          for (const Event& event : change.events) {
            expect({.main = change.revision, .sub = sub++, .tombstone = event.deleted}, event.item);
          }
          return change.revision <= summary_.revision;
        }));
    if (!reached.obstacle.empty()) {
      note_unreadable(reached.obstacle);
    }
    // Had the backups ended before the compaction, they could not tell what it was right to remove.
    if (reached.revision >= summary_.compacted) {
      for (const auto& [key, revision] : gone_) {
        report(key, revision, "is missing");
      }
    }
    reached_ = reached.revision;
    return {};
  }

  [[nodiscard]] std::int64_t reached() const { return reached_; }
  [[nodiscard]] std::int64_t revision() const { return summary_.revision; }

 private:
  using Place = std::pair<std::int64_t, std::int64_t>;
  struct Record {
    Place place;
    std::uint64_t digest = 0;
    bool compared = false;
  };

  void expect(const store::Revision& revision, const KeyValue& item) {
    if (revision.main > summary_.revision) {
      return;
    }
    const bool compacted = revision.main <= summary_.compacted;
    if (const auto earlier = gone_.find(item.key); earlier != gone_.end() && compacted) {
      gone_.erase(earlier);
    }
    const Place place{revision.main, revision.sub};
    const auto record = std::ranges::lower_bound(records_, place, {}, &Record::place);
    if (record == records_.end() || record->place != place) {
      if (!compacted) {
        report(item.key, revision.main, "is missing");
      } else if (!revision.tombstone) {
        gone_.emplace(item.key, revision.main);
      }
    } else if (!std::exchange(record->compared, true)) {
      ++result_.compared;
      if (record->digest != digest_of(item, revision.tombstone)) {
        report(item.key, revision.main, "differs from its backup");
      }
    }
  }

  void report(std::string_view key, std::int64_t revision, std::string_view what) {
    std::string text = fmt::format("key {} at revision {} {}", one_line(key.substr(0, 200)), revision, what);
    if (contains(result_.examples, text)) {
      return;
    }
    ++result_.differences;
    if (result_.examples.size() < examples_shown) {
      result_.examples.push_back(std::move(text));
    }
  }

  store::DatabaseSummary summary_;
  std::deque<Record> records_;
  // Records that the db lacks, which is right only if a compaction found a newer write of the key.
  std::map<std::string, std::int64_t, std::less<>> gone_;
  std::int64_t reached_ = 0;
  Comparison result_;
};

}  // namespace

Result<Comparison> compare(const store::BoltReader& db, Source& source, const std::vector<Chain>& history,
                           const Workshop& workshop) {
  Matcher matcher(TRY(store::summarize(db)));
  // The db is read while the first snapshot is unpacked.
  auto loading = std::async([&] { return matcher.load(db); });
  const auto loaded = [&] { return loading.valid() ? loading.get() : Result<>(); };
  std::set<std::string> covered;  // timelines whose changes have been read to their end
  for (const Chain& chain : history) {
    const bool known = covered.contains(chain.timeline) && chain.full.revision <= matcher.reached();
    if (known || chain.full.revision > matcher.revision()) {
      continue;
    }
    const auto snapshot = unpack_checked(source, chain.full, workshop);
    TRY(loaded());
    if (snapshot) {
      TRY(matcher.match(source, chain, *snapshot));
      covered.insert(chain.timeline);
    } else if (store::is_damage(snapshot.error())) {
      matcher.note_unreadable(snapshot.error().message);
    } else {
      return std::unexpected(snapshot.error());
    }
  }
  TRY(loaded());
  return matcher.take();
}

}  // namespace etcd_agent::backup
