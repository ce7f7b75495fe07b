// The input as a WAL segment, as a raft snapshot, and as the content of a record whose CRC is right.
#include "../../src/store/bytes.hpp"
#include "../../src/store/crc32c.hpp"
#include "etcd_agent/store/snap.hpp"
#include "input.hpp"

namespace etcd_agent {
namespace {

void scan_twice_over(const Path& path) {
  std::ignore = store::scan_wal({{path, 0, 0}, {path, 1, 9}}, store::WalScope::everything,
                                [](const store::WalEntry& entry) {
                                  touch(entry.data);
                                  return Result<>();
                                });
}

}  // namespace

void fuzz(std::string_view input) {
  const InputFile file(input);
  scan_twice_over(file.path());
  std::ignore = store::read_snap(file.path());

  const std::uint32_t crc = store::crc32c(0, input);
  const std::string record =
      store::Message().number(1, input.size() % 7).number(2, crc).bytes(3, input).take();
  scan_twice_over(InputFile(std::string(store::bytes_of(std::uint64_t{record.size()})) + record).path());
  std::ignore = store::read_snap(InputFile(store::Message().number(1, crc).bytes(2, input).take()).path());
}

}  // namespace etcd_agent
