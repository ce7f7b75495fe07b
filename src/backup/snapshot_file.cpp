#include "etcd_agent/backup/snapshot_file.hpp"

#include "etcd_agent/base/units.hpp"
#include "etcd_agent/store/database.hpp"
#include "full.hpp"

namespace etcd_agent::backup {

Result<std::vector<Chain>> SnapshotFile::chains() {
  const std::string step = fmt::format("cannot read {} as a snapshot", path_);
  const auto db = TRY(during(step, store::BoltReader::open(path_)));
  if (db.file_bytes() < db.used_bytes()) {
    return fail("{}: it is cut short, at {} of {} bytes", step, db.file_bytes(), db.used_bytes());
  }
  if (!db.buckets().contains(store::bucket::key)) {
    return fail("{}: it is a bbolt file, but not etcd's", step);
  }
  std::error_code ignored;
  const auto written = std::chrono::file_clock::to_sys(std::filesystem::last_write_time(path_, ignored));
  const Full full{.name = path_,
                  .revision = TRY(during(step, store::summarize(db))).revision,
                  .time = std::chrono::time_point_cast<Time::duration>(written),
                  .stored_bytes = db.file_bytes(),
                  .raw_bytes = db.file_bytes()};
  if (!has_checksum(full) && db.file_bytes() % db.page_size() != 0) {
    return fail("{}: it ends neither with a whole page nor with a checksum", step);
  }
  return std::vector{Chain{.full = full}};
}

Result<> SnapshotFile::read_full(const Full& full, const ByteSink& sink) {
  const Fd file = TRY(open_file(path_, O_RDONLY));
  SnapshotHash hash;
  std::string buffer(256 * KiB, '\0');
  while (const std::size_t count = TRY(read_some(file.get(), buffer))) {
    hash.add({buffer.data(), count});
    TRY(sink({buffer.data(), count}));
  }
  return has_checksum(full) ? during(full.name + " is damaged", hash.check()) : Result<>();
}

Result<> SnapshotFile::read_segment(const Segment& segment, std::int64_t /*after*/,
                                    const ChangeVisitor& /*visit*/) {
  return fail("{} has no segment {}", path_, segment.name);
}

}  // namespace etcd_agent::backup
