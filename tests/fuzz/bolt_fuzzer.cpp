// Both readers of bbolt files, and the writer on whatever passes the check.
#include "../../src/backup/full.hpp"
#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/database.hpp"
#include "input.hpp"

namespace etcd_agent {
namespace {

Result<> copy_and_compare(const store::BoltReader& db) {
  const InputFile file("");
  auto writer = TRY(store::BoltWriter::create(file.path(), store::Durability::scratch));
  for (const auto& [name, header] : db.buckets()) {
    TRY(writer.put_bucket(name, TRY(db.read_all(name))));
  }
  TRY(writer.finish());
  const auto copy = TRY(store::BoltReader::open(file.path()));
  for (const auto& [name, header] : db.buckets()) {
    if (TRY(copy.read_all(name)) != TRY(db.read_all(name))) {
      return fail("the copy differs");
    }
  }
  return store::check_database(copy);
}

}  // namespace

void fuzz(std::string_view input) {
  std::ignore = backup::snapshot_revision([&](std::uint64_t offset, std::size_t size) -> Result<std::string> {
    if (offset > input.size() || size > input.size() - offset) {
      return fail("beyond the end");
    }
    return std::string(input.substr(offset, size));
  });

  const InputFile file(input);
  const auto db = store::BoltReader::open(file.path());
  if (!db) {
    return;
  }
  std::ignore = store::summarize(*db);
  const auto checked = store::check_database(*db, [](const store::Write& write) {
    touch(write.item.key);
    touch(write.item.value);
    return Result<>();
  });
  if (checked && !copy_and_compare(*db)) {
    std::abort();
  }
}

}  // namespace etcd_agent
