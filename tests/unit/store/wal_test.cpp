#include "etcd_agent/store/wal.hpp"

#include "etcd_agent/store/snap.hpp"
#include "scratch.hpp"

namespace etcd_agent::store {
namespace {

class Wal : public testing::Test {
 protected:
  static std::string payload(std::uint64_t index) { return fmt::format("entry {:03} {:x<1200}", index, ""); }

  void SetUp() override {
    auto writer =
        WalWriter::create(scratch_.path(), {.member = 7, .cluster = 9}, Durability::scratch).value();
    for (std::uint64_t index = 1; index <= 200; ++index) {
      ASSERT_TRUE(writer.add_entry({.position = {.index = index, .term = 2}, .data = payload(index)}));
    }
    ASSERT_TRUE(writer.finish({.index = 200, .term = 2}));
    path_ = list_wal(scratch_.path()).value().at(0).path;
    bytes_ = read_file(path_).value() + std::string(4096, '\0');
  }

  WalSummary scan() {
    scratch_.write(path_.filename(), bytes_);
    const auto count = [&](const WalEntry& entry) {
      EXPECT_EQ(entry.data, payload(entry.position.index));
      ++visited_;
      return Result<>{};
    };
    return scan_wal(list_wal(scratch_.path()).value(), WalScope::everything, count).value();
  }

  void blank(std::size_t offset, std::size_t size) { bytes_.replace(offset, size, size, '\0'); }

  Scratch scratch_;
  Path path_;
  std::string bytes_;
  int visited_ = 0;
};

TEST_F(Wal, ReadsBackWhatWasWritten) {
  const WalSummary wal = scan();
  EXPECT_EQ(visited_, 200);
  EXPECT_EQ(wal.last_index, 200U);
  EXPECT_EQ(wal.committed, 200U);
  EXPECT_EQ(wal.ids.member, 7U);
  EXPECT_EQ(wal.damage, "");
  EXPECT_FALSE(wal.torn || wal.stray_bytes);
}

TEST_F(Wal, AFlippedByteCostsOneEntry) {
  bytes_[bytes_.find("entry 050") + 20] ^= 1;
  EXPECT_THAT(scan().damage, testing::HasSubstr("fails its checksum"));
  EXPECT_EQ(visited_, 199);
}

TEST_F(Wal, ATornTailIsNotDamage) {
  const std::size_t offset = bytes_.find("entry 200") + 100;
  blank(offset, bytes_.size() - offset);
  const WalSummary wal = scan();
  EXPECT_EQ(wal.damage, "");
  EXPECT_EQ(wal.last_index, 199U);
  EXPECT_TRUE(wal.torn);
  EXPECT_FALSE(wal.stray_bytes);
}

TEST_F(Wal, AHoleEndsTheLogAndLeavesStrayBytes) {
  blank(bytes_.find("entry 100"), 2048);
  const WalSummary wal = scan();
  EXPECT_EQ(wal.last_index, 99U);
  EXPECT_TRUE(wal.stray_bytes);
}

TEST_F(Wal, AMissingSegmentIsDamage) {
  scratch_.write("0000000000000002-0000000000000300.wal", "");
  EXPECT_THAT(scan().damage, testing::HasSubstr("is missing"));
}

TEST(SnapFiles, AreListedNewestFirstAndChecked) {
  const Scratch scratch;
  for (const std::uint64_t index : {10U, 20U}) {
    ASSERT_TRUE(write_snap(scratch.path(), {{.index = index, .term = 3}, {7}, "{}"}, Durability::scratch));
  }
  const SnapFile newest = list_snaps(scratch.path()).value().at(0);
  const Snap snap = read_snap(newest.path).value();
  EXPECT_EQ(snap.position, (RaftPosition{.index = 20, .term = 3}));
  EXPECT_EQ(snap.position, newest.position);
  EXPECT_THAT(snap.voters, testing::ElementsAre(7));

  std::string bytes = read_file(newest.path).value();
  bytes.back() ^= 1;
  EXPECT_THAT(error_of(read_snap(scratch.write("bad", bytes))), testing::HasSubstr("checksum"));
}

}  // namespace
}  // namespace etcd_agent::store
