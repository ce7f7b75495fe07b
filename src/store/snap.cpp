#include "etcd_agent/store/snap.hpp"

#include <algorithm>

#include "bytes.hpp"
#include "crc32c.hpp"
#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/units.hpp"
#include "wal_format.hpp"

namespace etcd_agent::store {
namespace {

constexpr std::size_t largest_snap = 2 * GiB;

// Empty if the message is malformed or lacks the field.
Field field_of(std::string_view message, std::uint32_t tag) {
  Field found;
  const bool formed = for_each_stored_field(message, [&](const Field& field) {
    if (field.tag == tag) {
      found = field;
    }
  });
  return formed ? found : Field{};
}

}  // namespace

Result<std::vector<SnapFile>> list_snaps(const Path& directory) {
  std::vector<SnapFile> snaps;
  const auto paths = TRY(list_directory(directory));
  for (const Path& path : paths) {
    if (const auto numbers = numbers_in_name(path.filename().native(), ".snap")) {
      snaps.push_back({directory / path.filename(), {.index = numbers->second, .term = numbers->first}});
    }
  }
  std::ranges::reverse(snaps);
  return snaps;
}

Result<Snap> read_snap(const Path& path) {
  const std::string file = TRY(read_file(path, largest_snap));
  const std::string_view body = field_of(file, 2).bytes;
  if (body.empty() || crc32c(0, body) != field_of(file, 1).number) {
    return damage("raft snapshot {} fails its checksum", path.filename());
  }
  const std::string_view metadata = field_of(body, 2).bytes;
  Snap snap{.position = {.index = field_of(metadata, 2).number, .term = field_of(metadata, 3).number},
            .v2_store = std::string(field_of(body, 1).bytes)};
  const bool formed = for_each_stored_field(field_of(metadata, 1).bytes, [&](const Field& field) {
    if (field.tag == 1) {
      snap.voters.push_back(field.number);
    }
  });
  if (!formed) {
    return damage("raft snapshot {} is garbled", path.filename());
  }
  return snap;
}

Result<> write_snap(const Path& directory, const Snap& snap, Durability durability) {
  Message voters;
  for (const std::uint64_t voter : snap.voters) {
    voters.number(1, voter);
  }
  const auto [index, term] = snap.position;
  const std::string metadata = Message().bytes(1, voters.take()).number(2, index).number(3, term).take();
  const std::string body = Message().bytes(1, snap.v2_store).bytes(2, metadata).take();
  FileWriter file =
      TRY(FileWriter::create(directory / fmt::format("{:016x}-{:016x}.snap", term, index), durability));
  TRY(file.write(Message().number(1, crc32c(0, body)).bytes(2, body).take()));
  return file.finish();
}

}  // namespace etcd_agent::store
