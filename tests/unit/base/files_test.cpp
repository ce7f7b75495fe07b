#include "etcd_agent/base/json.hpp"
#include "scratch.hpp"

namespace etcd_agent {

using testing::HasSubstr;

TEST(AtomicFile, LeavesTheOldFileAndNothingElseUntilCommitted) {
  const Scratch scratch;
  const Path path = scratch.write("file", "old");
  {
    auto file = AtomicFile::create(path);
    ASSERT_TRUE(file->write("new"));
  }
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(list_directory(scratch.path())->size(), 1);
}

TEST(Files, WriteIfChangedNoticesContentAndMode) {
  const Scratch scratch;
  EXPECT_EQ(write_if_changed(scratch / "file", "a").value(), true);
  EXPECT_EQ(write_if_changed(scratch / "file", "a").value(), false);
  EXPECT_EQ(write_if_changed(scratch / "file", "a", {.mode = 0755}).value(), true);
  EXPECT_EQ(write_if_changed(scratch / "file", "", {.mode = 0755}).value(), true);
}

TEST(Files, ReadRefusesDirectoriesAndEndlessFiles) {
  EXPECT_THAT(error_of(read_file("/")), HasSubstr("Is a directory"));
  EXPECT_THAT(error_of(read_file("/dev/zero")), HasSubstr("larger than the limit of 1.0 MiB"));
}

TEST(Files, ALockExcludesASecondHolder) {
  const Scratch scratch;
  const auto held = lock_file(scratch / "lock", never);
  EXPECT_EQ(lock_file(scratch / "lock", now()).error().number, EWOULDBLOCK);
}

TEST(Documents, OneFromALaterReleaseIsRefused) {
  const Scratch scratch;
  ASSERT_TRUE(save_document(scratch / "a.json", 2, {{"key", 1}}));
  EXPECT_THAT(error_of(read_document(scratch / "a.json", 1)), HasSubstr("from a later etcd-agent"));
  EXPECT_TRUE(read_document(scratch / "a.json", 3));
  EXPECT_THAT(error_of(parse_json(std::string(100000, '['))), HasSubstr("nested deeper"));
}

}  // namespace etcd_agent
