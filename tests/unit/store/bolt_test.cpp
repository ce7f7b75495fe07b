#include <random>

#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/database.hpp"
#include "scratch.hpp"

namespace etcd_agent::store {
namespace {

using testing::HasSubstr;

Records sample_records(int count, std::size_t key_size, std::size_t largest_value) {
  std::mt19937 random(static_cast<unsigned>(count));
  Records records;
  for (int number = 0; number < count; ++number) {
    records[fmt::format("{:0{}}", number, key_size)] = std::string(random() % (largest_value + 1), 'v');
  }
  return records;
}

void write_buckets(Result<BoltWriter> writer, const std::map<std::string, Records>& buckets) {
  ASSERT_TRUE(writer) << error_of(writer);
  for (const auto& [name, records] : buckets) {
    ASSERT_TRUE(writer->put_bucket(name, records));
  }
  ASSERT_TRUE(writer->finish());
}

Result<> check_structure(const Path& path) {
  return TRY(BoltReader::open(path)).check([](auto, auto, auto) { return Result<>{}; });
}

TEST(Bolt, ReadsBackTreesOfEveryShape) {
  const Scratch scratch;
  std::map<std::string, Records> buckets = {{"many", sample_records(5000, 8, 100)},
                                            {"large", sample_records(40, 8, 100'000)}};
  // Long keys give deep trees from few records, and every way for a level to end.
  for (int count = 0; count < 60; ++count) {
    buckets[fmt::format("deep{}", count)] = sample_records(count, 1900, 10);
  }
  write_buckets(BoltWriter::create(scratch / "db", Durability::scratch), buckets);

  EXPECT_EQ(error_of(check_structure(scratch / "db")), "(no error)");
  const auto db = BoltReader::open(scratch / "db").value();
  for (const auto& [name, records] : buckets) {
    EXPECT_TRUE(db.read_all(name).value() == records) << name;
    EXPECT_EQ(db.last_key(name).value().value_or(""), records.empty() ? "" : records.rbegin()->first);
  }
  EXPECT_TRUE(db.read_all("absent").value().empty());
}

TEST(Bolt, AmendingReplacesOnlyTheBucketsWritten) {
  const Scratch scratch;
  const Records kept = sample_records(500, 8, 300);
  write_buckets(BoltWriter::create(scratch / "db", Durability::scratch),
                {{"kept", kept}, {"old", {{"a", "1"}}}});
  write_buckets(BoltWriter::amend(scratch / "db", Durability::scratch), {{"old", {{"b", "2"}}}});

  const auto db = BoltReader::open(scratch / "db").value();
  EXPECT_TRUE(db.read_all("kept").value() == kept);
  EXPECT_EQ(db.read_all("old").value(), (Records{{"b", "2"}}));
}

TEST(Bolt, RefusesRecordsOutOfOrder) {
  const Scratch scratch;
  auto writer = BoltWriter::create(scratch / "db", Durability::scratch).value();
  ASSERT_TRUE(writer.add("b", ""));
  EXPECT_THAT(error_of(writer.add("a", "")), HasSubstr("out of order"));
}

TEST(Bolt, NamesDamage) {
  const Scratch scratch;
  write_buckets(BoltWriter::create(scratch / "db", Durability::scratch),
                {{"b", sample_records(500, 8, 300)}});
  const std::string good = read_file(scratch / "db").value();
  const auto with = [&](std::size_t offset, const std::string& bytes) {
    return error_of(
        check_structure(scratch.write("bad", std::string(good).replace(offset, bytes.size(), bytes))));
  };
  constexpr std::size_t page = 4096;

  EXPECT_EQ(with(0, std::string(page, '\0')), "(no error)");
  EXPECT_EQ(with(page, std::string(page, '\0')), "(no error)");
  EXPECT_THAT(with(0, std::string(2 * page, '\0')), HasSubstr("no valid meta page"));
  EXPECT_THAT(with(3 * page, "\x07"), HasSubstr("page 3 calls itself page 7"));
  EXPECT_THAT(with((3 * page) + 10, "\xff\xff"), HasSubstr("impossible number"));
  EXPECT_THAT(with((3 * page) + 12, "\x01"), HasSubstr("page 4 is used twice"));
  EXPECT_THAT(with((3 * page) + 15, "\x7f"), HasSubstr("claims to be"));
  EXPECT_THAT(with((3 * page) + 23, "\x7f"), HasSubstr("outside the page"));
  EXPECT_THAT(with(good.find("00000001"), "9"), HasSubstr("out of order"));
  EXPECT_THAT(error_of(check_structure(scratch.write("cut", good.substr(0, 5 * page)))),
              HasSubstr("cut short"));
}

TEST(Database, TheRevisionIsTheLastWriteOrTheCompaction) {
  const Scratch scratch;
  const KeyValue item{
      .key = "k", .create_revision = 2, .mod_revision = 7, .version = 3, .value = "v", .lease = -5};
  write_buckets(BoltWriter::create(scratch / "db", Durability::scratch),
                {{"key", {{encode(Revision{.main = 7}), encode(item)}}}});
  EXPECT_EQ(summarize(BoltReader::open(scratch / "db").value()).value().revision, 7);

  Records meta;
  mark_compacted(meta, 1000);
  set_consistent_index(meta, 42);
  write_buckets(BoltWriter::amend(scratch / "db", Durability::scratch), {{"meta", meta}});
  const auto db = BoltReader::open(scratch / "db").value();
  EXPECT_EQ(summarize(db).value().revision, 1000);
  EXPECT_EQ(summarize(db).value().consistent_index, 42U);
  std::int64_t lease = 0;
  EXPECT_TRUE(check_database(db, [&](const Write& write) {
    lease = write.item.lease;
    return Result<>{};
  }));
  EXPECT_EQ(lease, -5);
}

TEST(Database, ARecordUnderAnotherRevisionIsDamage) {
  const Scratch scratch;
  const KeyValue item{.key = "k", .create_revision = 2, .mod_revision = 6, .version = 1};
  write_buckets(BoltWriter::create(scratch / "db", Durability::scratch),
                {{"key", {{encode(Revision{.main = 7}), encode(item)}}}});
  const auto checked = check_database(BoltReader::open(scratch / "db").value());
  ASSERT_FALSE(checked);
  EXPECT_TRUE(is_damage(checked.error()));
}

}  // namespace
}  // namespace etcd_agent::store
