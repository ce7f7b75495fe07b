// States that are hard to catch a real etcd in. tests/integration/test_damage.py has the others.
#include "etcd_agent/datadir/soundness.hpp"

#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/data_dir.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/snap.hpp"
#include "scratch.hpp"

namespace etcd_agent::datadir {
namespace {

using Verdict = Soundness::Verdict;
using store::Durability;

class DataDir : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(store::make_member_dirs(dir())); }

  [[nodiscard]] const Path& dir() const { return scratch_.path(); }
  [[nodiscard]] Soundness check() const { return check_soundness(dir()).value(); }

  void write_db(std::uint64_t applied, const store::Records& members = {}) const {
    store::Records meta;
    store::set_consistent_index(meta, applied);
    auto db = store::BoltWriter::create(store::db_file(dir()), Durability::scratch).value();
    ASSERT_TRUE(db.put_bucket("meta", meta) && db.put_bucket("members", members) && db.finish());
  }

  // Every second entry writes a key.
  void write_wal(std::uint64_t entries) const {
    constexpr std::string_view put = "\x22\x03\x0a\x01k";
    constexpr std::string_view alarm = "\x52\x02\x08\x01";
    auto wal = store::WalWriter::create(store::wal_dir(dir()), {1, 1}, Durability::scratch).value();
    for (std::uint64_t index = 1; index <= entries; ++index) {
      ASSERT_TRUE(
          wal.add_entry({.position = {.index = index, .term = 2}, .data = index % 2 == 0 ? put : alarm}));
    }
    ASSERT_TRUE(wal.finish({.index = entries, .term = 2}));
  }

  Scratch scratch_;
};

TEST_F(DataDir, AFirstStartThatWasCutShortIsNoDatabase) {
  EXPECT_EQ(check().verdict, Verdict::absent);
  scratch_.write("member/snap/db", "");
  EXPECT_EQ(check().verdict, Verdict::absent);
  write_db(0);
  EXPECT_EQ(check().verdict, Verdict::absent);
  write_wal(0);
  EXPECT_EQ(check().verdict, Verdict::absent);

  ASSERT_TRUE(set_leftovers_aside(dir()));
  EXPECT_FALSE(is_present(store::member_dir(dir())));
  EXPECT_EQ(list_directory(dir()).value().size(), 1U);
}

TEST_F(DataDir, OneEntryMakesItOne) {
  write_db(0);
  write_wal(1);
  EXPECT_EQ(check().verdict, Verdict::sound);
}

TEST_F(DataDir, TheDbMayLagButNotLead) {
  write_wal(10);
  write_db(4);
  EXPECT_EQ(check().verdict, Verdict::sound);
  write_db(10);
  EXPECT_EQ(check().verdict, Verdict::sound);
  write_db(11);
  EXPECT_THAT(check().problem, testing::HasSubstr("silently discard"));
}

TEST_F(DataDir, OnlyWritesInTheWalMakeUpForADbBelowTheBackups) {
  write_wal(10);
  write_db(4);
  EXPECT_EQ(shortfall(check(), {.backed_up_revision = 4}), "");
  EXPECT_THAT(shortfall(check(), {.backed_up_revision = 5}), testing::HasSubstr("ends at revision 4"));
  EXPECT_EQ(shortfall(check(), {.backed_up_revision = 5, .member = true}), "");
  write_db(4, {{"a", "{}"}, {"b", "{}"}});
  EXPECT_EQ(shortfall(check(), {.backed_up_revision = 5}), "");
}

TEST_F(DataDir, InAClusterTheLeaderMakesUpForAShortLog) {
  write_wal(10);
  write_db(11, {{"a", "{}"}, {"b", "{}"}});
  EXPECT_EQ(check().verdict, Verdict::sound);
}

TEST_F(DataDir, ARaftSnapshotThatTheWalDoesNotRecordIsPassedOver) {
  write_wal(10);
  write_db(4);
  ASSERT_TRUE(
      store::write_snap(store::snap_dir(dir()), {{.index = 8, .term = 2}, {1}, "{}"}, Durability::scratch));
  EXPECT_EQ(check().verdict, Verdict::sound);
}

}  // namespace
}  // namespace etcd_agent::datadir
