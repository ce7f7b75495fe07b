#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/data_dir.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "scratch.hpp"

namespace etcd_agent::store {
namespace {

// The `meta` bucket of an etcd 3.7's db, once it has been made over for `etcd`.
Records labels_for(const Version& etcd) {
  const Scratch scratch;
  EXPECT_TRUE(make_member_dirs(scratch.path()));
  auto db = BoltWriter::create(db_file(scratch.path()), Durability::scratch).value();
  EXPECT_TRUE(
      db.put_bucket(bucket::meta, {{"confState", "{}"}, {"storageVersion", "3.7.0"}, {"term", "12345678"}}));
  EXPECT_TRUE(db.finish());
  EXPECT_TRUE(start_new_cluster(scratch.path(), {.ids = {.member = 1, .cluster = 2}, .name = "a"}, etcd));
  return BoltReader::open(db_file(scratch.path())).value().read_all(bucket::meta).value();
}

}  // namespace

TEST(Labels, NoneIsLaterThanTheEtcdThatWillReadThem) {
  EXPECT_EQ(labels_for({3, 7, 1}).at("storageVersion"), "3.7.0");
  EXPECT_EQ(labels_for({3, 6, 14}).at("storageVersion"), "3.6.0");
  EXPECT_FALSE(labels_for({3, 5, 30}).contains("storageVersion"));
  EXPECT_THAT(labels_for({3, 4, 23}), testing::ElementsAre(testing::Key("consistent_index")));
}

}  // namespace etcd_agent::store
