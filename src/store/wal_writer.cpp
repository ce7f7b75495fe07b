#include "bytes.hpp"
#include "crc32c.hpp"
#include "etcd_agent/store/wal.hpp"
#include "wal_format.hpp"

namespace etcd_agent::store {
namespace {

constexpr off_t wal_segment_size = 64'000'000;

}  // namespace

Result<WalWriter> WalWriter::create(const Path& directory, const MemberIds& ids, Durability durability) {
  WalWriter writer(TRY(FileWriter::create(directory / fmt::format("{0:016x}-{0:016x}.wal", 0), durability)),
                   durability);
  TRY(writer.add_record(wal::crc_record, {}));
  TRY(writer.add_record(wal::metadata_record, Message().number(1, ids.member).number(2, ids.cluster).take()));
  TRY(writer.add_record(wal::snapshot_record, Message().number(1, 0).number(2, 0).take()));
  return writer;
}

Result<> WalWriter::add_record(std::uint64_t type, std::string_view data) {
  crc_ = crc32c(crc_, data);
  Message message;
  message.number(1, type).number(2, crc_);
  if (!data.empty()) {
    message.bytes(3, data);
  }
  std::string record = message.take();
  const std::uint64_t padding = (8 - (record.size() % 8)) % 8;
  const std::uint64_t word =
      record.size() | (padding != 0 ? wal::padded | (padding << wal::padding_shift) : 0);
  TRY(file_.write(bytes_of(word)));
  return file_.write(record.append(padding, '\0'));
}

Result<> WalWriter::add_entry(const WalEntry& entry) {
  Message message;
  message.number(1, entry.changes_members ? 1 : 0)
      .number(2, entry.position.term)
      .number(3, entry.position.index);
  if (!entry.data.empty()) {
    message.bytes(4, entry.data);
  }
  return add_record(wal::entry_record, message.take());
}

Result<> WalWriter::add_snapshot(const RaftPosition& position, std::uint64_t voter) {
  const std::string voters = Message().number(1, voter).take();
  return add_record(wal::snapshot_record,
                    Message().number(1, position.index).number(2, position.term).bytes(3, voters).take());
}

Result<> WalWriter::finish(const RaftPosition& last) {
  TRY(add_record(wal::state_record,
                 Message().number(1, last.term).number(2, 0).number(3, last.index).take()));
  if (durability_ == Durability::durable) {
    // etcd never extends a segment that it finds, and syncing a growing file is slower. It works without.
    ::fallocate(file_.fd(), 0, 0, wal_segment_size);
  }
  return file_.finish();
}

}  // namespace etcd_agent::store
