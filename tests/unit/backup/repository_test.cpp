#include "etcd_agent/backup/repository.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/sha.h>

#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "../../../src/backup/full.hpp"
#include "../../../src/backup/names.hpp"
#include "../../../src/backup/pace.hpp"
#include "../../../src/backup/segment.hpp"
#include "../../../src/backup/upkeep.hpp"
#include "etcd_agent/backup/check.hpp"
#include "etcd_agent/backup/plan.hpp"
#include "scratch.hpp"

namespace etcd_agent::backup {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string put_event(std::int64_t revision, const std::string& key, std::int64_t lease) {
  std::string event;
  protozero::pbf_writer writer(event);
  {
    protozero::pbf_writer pair(writer, 2);
    pair.add_string(1, key);
    pair.add_int64(3, revision);
    pair.add_string(5, fmt::format("value {}", revision));
    pair.add_int64(6, lease);
  }
  return event;
}

// The least of a bbolt file: a root leaf whose inline `key` bucket has one entry. Then noise, and the hash.
std::string snapshot_at(std::int64_t revision, std::size_t size) {
  std::string db(size, '\0');
  std::mt19937 chance(size);
  for (std::size_t at = 3 * 4096; at < size; at += 16) db[at] = static_cast<char>(chance());
  const auto put = [&](std::size_t at, std::initializer_list<std::uint32_t> words) {
    std::memcpy(&db[at], words.begin(), words.size() * 4);
  };
  constexpr std::size_t root = 2 * 4096;
  constexpr std::uint32_t leaf = 2;
  put(16, {0xED0CDAED, 2, 4096, 0, 2});
  put(root + 8, {leaf | 2U << 16U, 0, 1, 84, 3, 100, 1, 368, 4, 32});
  db.replace(root + 100, 3, "key");
  put(root + 103 + 16 + 8, {leaf | 1U << 16U, 0, 0, 16, 17, 0});
  for (int byte = 0; byte < 8; ++byte)
    db[root + 103 + 48 + 7 - byte] = static_cast<char>(revision >> (8 * byte));
  db.replace(root + 400, 4, "meta");
  put(root + 404 + 16 + 8, {leaf});
  std::string hash(32, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(db.data()), db.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return db + hash;
}

class Stored : public testing::Test {
 protected:
  Path add_timeline(std::int64_t sequence, const Identity& identity = {"database", 1},
                    bool clustered = false) {
    auto path = directory / new_timeline_name(identity, sequence, clustered);
    std::filesystem::create_directory(path);
    return path;
  }

  Result<Full> store_snapshot(std::string_view bytes) {
    FullWriter writer(AtomicFile::create(timeline / "full").value(), timeline, wall_now(), 0);
    for (std::size_t at = 0, step = 7; at < bytes.size(); at += step, step = step * 5 % 50'021) {
      TRY(writer.add(bytes.substr(at, step)));
    }
    return writer.finish(1, 0);
  }
  Full add_full(std::int64_t revision) { return store_snapshot(snapshot_at(revision, 4 * 4096)).value(); }

  // Two revisions to a block, and two events to a revision.
  Path add_segment(std::int64_t first, std::int64_t last, bool close = true) {
    SegmentWriter writer(timeline, GiB);
    Batch batch;
    for (auto revision = first; revision <= last; ++revision) {
      batch.begin_revision(revision, Time(revision * 1s), revision == first);
      batch.add_event(put_event(revision, "plain", 0));
      batch.add_event(put_event(revision, "leased", 7));
      batch.set_lease(7, 60);
      batch.end_revision();
      if ((revision - first) % 2 == 0 && revision < last) continue;
      const auto [label, content] = batch.take();
      EXPECT_TRUE(writer.append(label, content, revision % 3 == 0 ? Effort::light : Effort::usual));
    }
    EXPECT_TRUE(close ? writer.close() : writer.sync());
    return timeline / segment_file_name({"", first, last, Time(last * 1s), 0, !close});
  }

  std::vector<Chain> chains() { return Repository(directory).chains().value(); }

  Reached read_oldest_chain() {
    Repository repository(directory);
    const auto chain = chains().front();
    auto expected = chain.full.revision;
    return read_changes(repository, chain, expected,
                        [&](const Change& change) -> Result<bool> {
                          EXPECT_EQ(change.revision, ++expected);
                          EXPECT_EQ(change.time, Time(change.revision * 1s));
                          EXPECT_EQ(change.events.size(), 2U);
                          EXPECT_EQ(change.events[0].item.value, fmt::format("value {}", change.revision));
                          EXPECT_EQ(change.events[0].lease_ttl, 0);
                          EXPECT_EQ(change.events[1].lease_ttl, 60);
                          return true;
                        })
        .value();
  }

  Result<std::string> read_back(const Full& full) {
    std::string bytes;
    TRY(Repository(directory).read_full(full, [&](std::string_view piece) {
      bytes += piece;
      return Result<>();
    }));
    return bytes;
  }

  // The revision and the full snapshot's that a restore would use, or its refusal.
  std::string planned(const Point& point = {}) {
    Repository repository(directory);
    const auto plan = make_plan(repository, point, {.scratch_dir = directory});
    return plan ? fmt::format("{} from {}", plan->revision, plan->chain.full.revision) : plan.error().message;
  }

  static void overwrite(const Path& path, std::string_view bytes) {
    ASSERT_TRUE(write_atomically(path, bytes, {.durable = false}));
  }

  Scratch scratch;
  Path directory = scratch.path();
  Path timeline = add_timeline(1);
};

TEST_F(Stored, AFullReadsBackAndIsNamedByItsContent) {
  for (const std::size_t size : {16 * KiB, MiB, 5 * MiB + 4096}) {
    const auto snapshot = snapshot_at(70'000, size);
    const auto full = store_snapshot(snapshot).value();
    EXPECT_EQ(full.revision, 70'000);
    EXPECT_EQ(parse_full({full.name})->raw_bytes, snapshot.size());
    EXPECT_EQ(full.stored_bytes, std::filesystem::file_size(directory / full.name));
    EXPECT_TRUE(read_back(full) == snapshot);
  }
}

TEST_F(Stored, ASnapshotThatFailsItsHashLeavesNoFile) {
  auto snapshot = snapshot_at(5, 16 * KiB);
  EXPECT_FALSE(store_snapshot(snapshot.substr(0, snapshot.size() - 1)));
  EXPECT_FALSE(store_snapshot(""));
  snapshot[15'000] ^= 1;
  EXPECT_THAT(store_snapshot(snapshot).error().message, HasSubstr("SHA-256"));
  EXPECT_TRUE(std::filesystem::is_empty(timeline));
}

TEST_F(Stored, NoChangedByteOrCutOfAFullGivesOtherContent) {
  const auto full = add_full(5);
  const auto content = read_back(full).value();
  const auto sound = read_file(directory / full.name).value();
  for (std::size_t at = 0; at < sound.size(); ++at) {
    auto damaged = sound;
    damaged[at] ^= 4;
    overwrite(directory / full.name, damaged);
    ASSERT_TRUE(read_back(full).value_or(content) == content) << at;
    overwrite(directory / full.name, sound.substr(0, at));
    ASSERT_THAT(read_back(full).error().message, HasSubstr(full.name)) << at;
  }
}

TEST_F(Stored, OverlapsAndDuplicatesAreSkipped) {
  add_full(3);
  add_segment(2, 6);
  add_segment(2, 8);
  add_segment(5, 7);
  add_segment(9, 12, false);
  EXPECT_EQ(chains().front().last_revision(), 12);
  EXPECT_EQ(read_oldest_chain().revision, 12);
  EXPECT_EQ(read_oldest_chain().obstacle, "");
}

TEST_F(Stored, AMissingSegmentIsNamed) {
  add_full(1);
  add_segment(2, 4);
  add_segment(8, 9);
  EXPECT_EQ(chains().front().last_revision(), 4);
  EXPECT_EQ(read_oldest_chain().revision, 4);
  EXPECT_THAT(read_oldest_chain().obstacle, HasSubstr("revisions 5 to 7 is missing"));
}

TEST_F(Stored, DamageToASegmentIsNamedAndNeverGivesOtherChanges) {
  add_full(1);
  const auto path = add_segment(2, 5);
  const auto sound = read_file(path).value();
  for (std::size_t at = 0; at < sound.size(); ++at) {
    auto flipped = sound;
    flipped[at] ^= 4;
    for (const auto& damaged : {flipped, sound.substr(0, at)}) {
      overwrite(path, damaged);
      const auto reached = read_oldest_chain();
      ASSERT_TRUE(reached.revision == 5 || reached.obstacle.contains(path.filename().native())) << at;
    }
  }
}

TEST_F(Stored, AnOverlapStandsInForDamage) {
  add_full(1);
  overwrite(add_segment(2, 5), "");
  add_segment(2, 6);
  EXPECT_EQ(read_oldest_chain().revision, 6);
  EXPECT_EQ(read_oldest_chain().obstacle, "");
}

TEST_F(Stored, ASegmentOfAnotherTimelineIsRefused) {
  const auto path = add_segment(2, 5);
  timeline = add_timeline(2);
  add_full(1);
  std::filesystem::rename(path, timeline / path.filename());
  EXPECT_THAT(read_oldest_chain().obstacle, HasSubstr("another timeline"));
}

TEST_F(Stored, AnOpenSegmentCutAnywhereReadsAsShorterAndIsContinued) {
  add_full(1);
  const auto path = add_segment(2, 5, false);
  const auto sound = read_file(path).value();
  for (std::size_t size = 0; size < sound.size(); size += 13) {
    overwrite(path, sound.substr(0, size));
    const auto reached = read_oldest_chain();
    ASSERT_EQ(reached.obstacle, "");
    ASSERT_LT(reached.revision, 5);
    SegmentWriter writer(timeline, GiB);
    ASSERT_TRUE(writer.reopen(chains().front().segments.front()));
    Batch batch;
    batch.begin_revision(reached.revision + 1, Time((reached.revision + 1) * 1s), false);
    for (const auto lease : {0, 7}) batch.add_event(put_event(reached.revision + 1, "key", lease));
    batch.set_lease(7, 60);
    batch.end_revision();
    const auto [label, content] = batch.take();
    ASSERT_TRUE(writer.append(label, content));
    ASSERT_EQ(read_oldest_chain().revision, reached.revision + 1);
  }
}

TEST_F(Stored, ASegmentThatWasClosedSinceTheListingIsStillRead) {
  add_full(1);
  add_segment(2, 5, false);
  const auto chain = chains().front();
  SegmentWriter writer(timeline, GiB);
  ASSERT_TRUE(writer.reopen(chain.segments.front()) && writer.close());
  Repository repository(directory);
  EXPECT_TRUE(check_chain(repository, chain));
}

TEST_F(Stored, CopiedChangesAreSegmentsOfTheSameTimeline) {
  add_full(5);
  const auto closed = add_segment(2, 7);
  const auto open = add_segment(8, 9, false);
  const Repository repository(directory);
  const auto copies =
      repository.copy_changes(repository.timelines()->front(), 5, directory / "other-host").value();
  ASSERT_EQ(copies.size(), 2U);
  EXPECT_EQ(copies[0].first_revision, 6);
  ASSERT_TRUE(remove_file(closed) && remove_file(open));
  EXPECT_EQ(read_oldest_chain().revision, 9);
}

TEST_F(Stored, VerifyTellsPrunedChangesFromLostOnes) {
  const auto proved = add_full(1);
  add_full(4);
  add_full(10);
  add_full(20);
  add_segment(2, 5);
  add_segment(6, 8);
  add_segment(9, 12);
  const auto middle = add_segment(13, 15);
  add_segment(16, 22);
  const auto problems = [&] {
    Repository repository(directory);
    const auto verdicts = check_source(repository).value();
    std::vector<std::string> found;
    found.reserve(verdicts.size());
    for (const auto& verdict : verdicts) found.push_back(verdict.problem);
    return found;
  };
  ASSERT_TRUE(Repository(directory).record_proof({proved.name}));
  const auto pruning =
      plan_pruning({.dir = directory, .keep = 2, .min_free = 0}, *own_timelines(directory)).value();
  ASSERT_EQ(pruning.files.size(), 2U);
  ASSERT_TRUE(prune(directory, pruning));
  EXPECT_THAT(problems(), ElementsAre("", "", ""));
  ASSERT_TRUE(remove_file(middle));
  EXPECT_THAT(problems(), ElementsAre("", HasSubstr("13 to 15 is missing"), ""));
}

TEST_F(Stored, PruningKeepsWhatTheRemainingChainsNeed) {
  const auto pinned = add_full(1);
  for (const auto revision : {10, 20}) add_full(revision);
  add_segment(2, 8);
  add_segment(9, 18);
  add_segment(19, 22);
  const config::Backup settings{.dir = directory, .keep = 1, .min_free = 0};
  const auto prune_now = [&] {
    return prune(directory, plan_pruning(settings, *own_timelines(directory)).value());
  };
  ASSERT_TRUE(Repository(directory).pin("upgrade", pinned) && prune_now());
  ASSERT_EQ(chains().size(), 2U);
  EXPECT_EQ(chains().front().last_revision(), 22);

  ASSERT_TRUE(Repository(directory).unpin("upgrade") && prune_now());
  EXPECT_EQ(list_directory(timeline)->size(), 2U);
  EXPECT_EQ(chains().front().last_revision(), 22);

  const auto old = std::exchange(timeline, add_timeline(2));
  add_segment(30, 31);
  ASSERT_TRUE(prune_now());
  EXPECT_EQ(chains().size(), 1U) << "a timeline with no full snapshot yet replaces nothing";
  add_full(30);
  ASSERT_TRUE(prune_now());
  EXPECT_FALSE(is_present(old));
}

TEST_F(Stored, AnotherTimelineOfTheSameHistoryStandsInForADamagedOne) {
  add_full(1);
  add_segment(2, 7);
  const auto other = std::exchange(timeline, add_timeline(2));
  add_full(3);
  add_segment(4, 5);
  overwrite(add_segment(6, 9), "");
  EXPECT_EQ(planned({.revision = 5}), "5 from 3");
  EXPECT_EQ(planned({.revision = 7}), "7 from 1");
  EXPECT_THAT(planned({.revision = 8}), HasSubstr("give --revision 7"));
  EXPECT_THAT(planned(), HasSubstr("give --revision 7"));
  timeline = other;
  add_segment(8, 8);
  EXPECT_THAT(planned({.time = wall_now()}), HasSubstr("give --revision 8"));
  overwrite(other / abandoned_marker, "1\n");
  EXPECT_THAT(planned({.revision = 7}), HasSubstr("give --revision 5"));
}

TEST_F(Stored, AnEarlierGenerationNeverStandsIn) {
  add_full(1);
  add_segment(2, 9);
  timeline = add_timeline(2, {"database", 2});
  add_full(3);
  overwrite(add_segment(4, 9), "");
  EXPECT_THAT(planned({.revision = 7}), HasSubstr("give --revision 3"));
}

TEST_F(Stored, TheLatestIsRefusedWhileALaterTimelineHasNoFull) {
  add_full(1);
  add_segment(2, 5);
  const auto with = [&](const Identity& identity, std::int64_t last, bool abandoned = false) {
    timeline = add_timeline(2, identity);
    add_segment(last, last);
    if (abandoned) overwrite(timeline / abandoned_marker, "1\n");
    Repository repository(directory);
    EXPECT_TRUE(plan_newest_chain(repository, {}));
    EXPECT_EQ(planned({.revision = 5}), "5 from 1");
    auto outcome = planned();
    std::filesystem::remove_all(timeline);
    return outcome;
  };
  EXPECT_THAT(with({"database", 1}, 6), HasSubstr("give --revision 5"));
  EXPECT_THAT(with({"database", 2}, 3), HasSubstr("give --revision 5"));
  EXPECT_THAT(with({"another", 1}, 4'000'000'000), HasSubstr("give --revision 5"));
  EXPECT_EQ(with({"another", 1}, 9), "5 from 1");  // its change is older than the full snapshot
  EXPECT_EQ(with({"database", 1}, 5), "5 from 1");
  EXPECT_EQ(with({"database", 1}, 6, true), "5 from 1");
}

TEST_F(Stored, AClustersNextMemberNeedsNoFullToLengthenTheChain) {
  timeline = add_timeline(2, {"database", 1}, true);
  add_full(1);
  add_segment(2, 5);
  timeline = add_timeline(1, {"database", 1}, true);
  add_segment(4, 9);
  EXPECT_EQ(planned(), "9 from 1");
}

TEST(Pace, OnlyAFloodIsCompressedLightly) {
  const auto after = [](int revisions, std::size_t bytes, Duration elapsed) {
    Pace pace;
    pace.advance(Instant(1h));
    for (int count = 0; count < revisions; ++count) pace.count_revision(bytes);
    pace.advance(Instant(1h) + elapsed);
    return std::pair(pace.busy(), pace.effort());
  };
  EXPECT_EQ(after(2, MiB, 100ms), std::pair(false, Effort::usual));
  EXPECT_EQ(after(100, 5000, 100ms), std::pair(true, Effort::usual));
  EXPECT_EQ(after(300, 5000, 10ms), std::pair(true, Effort::light));
  EXPECT_EQ(after(300, 5000, 100ms), std::pair(true, Effort::light));
  EXPECT_EQ(after(300, 5000, 1s), std::pair(false, Effort::usual));
}

TEST(Listing, OnlyAClustersTimelinesAreJoined) {
  const auto oldest_chain_reaches = [](std::string_view kind, std::int64_t second_begins) {
    const auto file = [&](std::string_view host, const std::string& name) {
      return StoredFile{fmt::format("db_g1_t0001_{}{}/{}", kind, host, name)};
    };
    const std::vector files{
        file("aa", full_file_name({.revision = 1})),
        file("aa", segment_file_name({.first_revision = 2, .last_revision = 10})),
        file("bb", segment_file_name({.first_revision = second_begins, .last_revision = 25})),
        file("bb", full_file_name({.revision = 20}))};
    return chains_of(timelines_from(files)).front().last_revision();
  };
  EXPECT_EQ(oldest_chain_reaches("raft-", 5), 25);
  EXPECT_EQ(oldest_chain_reaches("raft-", 11), 25);
  EXPECT_EQ(oldest_chain_reaches("raft-", 12), 10);
  EXPECT_EQ(oldest_chain_reaches("", 5), 10);
}

TEST(Listing, ChainsShareTheirSegments) {
  Timeline timeline{.fulls = {{.revision = 1}, {.revision = 5}}};
  timeline.segments = {{.first_revision = 2, .last_revision = 5}, {.first_revision = 6, .last_revision = 9}};
  const auto chains = chains_of({timeline});
  ASSERT_EQ(chains[1].segments.size(), 1U);
  EXPECT_EQ(&chains[1].segments.front(), &chains[0].segments.front() + 1);
}

TEST(Listing, TheLatestIsTheFurthestOfTheNewestGeneration) {
  const auto full = [](std::string_view timeline, std::int64_t revision) {
    return StoredFile{
        fmt::format("{}/{}", timeline, full_file_name({.revision = revision, .time = Time(1h)}))};
  };
  std::vector<StoredFile> files{full("a/db_g1_t0001_aa", 900),
                                full("a/db_g2_t0002_aa", 10),
                                full("b/db_g2_t0001_bb", 50),
                                full("b/db_g2_t0002_bb", 990),
                                {"b/db_g2_t0002_bb/abandoned"},
                                {"a/db_g2_t0002_aa/full_x.db.zst"},
                                {"notes.txt"}};
  const auto order = [&] {
    std::vector<std::int64_t> revisions;
    for (const auto& chain : chains_of(timelines_from(files))) revisions.push_back(chain.full.revision);
    return revisions;
  };
  EXPECT_THAT(order(), ElementsAre(990, 900, 10, 50));
  files.push_back({"a/db_g2_t0002_aa/" + segment_file_name({.first_revision = 11, .last_revision = 60})});
  EXPECT_THAT(order(), ElementsAre(990, 900, 50, 10));
}

}  // namespace
}  // namespace etcd_agent::backup
