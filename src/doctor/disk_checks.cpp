// The volume as a disk: its room, and how fast it makes a write durable.
#include <unistd.h>

#include "checks.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/operations/defrag.hpp"

namespace etcd_agent::doctor {
namespace {

using Latency = std::chrono::duration<double, std::milli>;

constexpr std::uint64_t wal_segment_size = 64 * MiB;
constexpr Latency advised_p99{10};  // by etcd's FAQ, for wal_fsync_duration_seconds
constexpr std::size_t most_syncs = 200;
constexpr Duration time_for_syncs = 1s;
constexpr std::size_t typical_wal_write = 2300;

// As etcd writes its WAL: small appends to a preallocated file. This one never gets a name.
Result<std::vector<Latency>> time_syncs(const Path& directory) {
  AtomicFile file = TRY(AtomicFile::create(directory / "fsync-test", {.durable = false}));
  std::ignore = ::fallocate(file.fd(), 0, 0, most_syncs * typical_wal_write);
  const std::string record(typical_wal_write, 'x');
  std::vector<Latency> latencies;
  for (const Instant deadline = now() + time_for_syncs;
       latencies.empty() || (latencies.size() < most_syncs && now() < deadline);) {
    TRY(file.write(record));
    const auto began = std::chrono::steady_clock::now();
    if (::fdatasync(file.fd()) != 0) {
      return fail_errno("cannot sync a file in {}", directory);
    }
    latencies.emplace_back(std::chrono::steady_clock::now() - began);
  }
  std::ranges::sort(latencies);
  return latencies;
}

}  // namespace

Findings examine_space(const Volume& volume) {
  const Path& base_dir = volume.config.data.base_dir;
  if (!is_present(base_dir)) {
    return {};
  }
  const DiskSpace disk = TRY(disk_space(base_dir));
  if (disk.free < wal_segment_size) {
    return fault({.cause = "disk-full"},
                 "{} has {} free, too little for the next WAL segment, and etcd exits when it is full. Run "
                 "`etcd-agent clean`, or enlarge it",
                 base_dir, format_size(disk.free));
  }
  if (volume.live) {
    policy::SpaceUsage usage = operations::space_usage(*volume.live, *volume.records.launch.started);
    usage.disk = disk;
    if (const Strings warnings = policy::space_warnings(volume.config.space, usage); !warnings.empty()) {
      return found(Grade::warning, "{}", join(warnings, "; "));
    }
  }
  return found(Grade::ok, "{} of {} is free", format_size(disk.free), format_size(disk.total));
}

Findings examine_fsync(const Volume& volume) {
  const Path& base_dir = volume.config.data.base_dir;
  if (disk_space(base_dir).value_or(DiskSpace{}).free < wal_segment_size) {
    return {};  // what room is left is etcd's
  }
  const auto latencies = time_syncs(base_dir);
  if (!latencies) {
    return fault({.cause = latencies.error().number == EROFS ? "read-only" : "disk-error"},
                 "the volume takes no writes: {}", latencies.error().message);
  }
  const auto percentile = [&](std::size_t percent) {
    return latencies->at((latencies->size() * percent - 1) / 100);
  };
  const std::string figures = fmt::format("p99 {:.1f} ms, median {:.1f} ms, of {}", percentile(99).count(),
                                          percentile(50).count(), count_of(std::ssize(*latencies), "write"));
  if (percentile(99) < advised_p99) {
    return found(Grade::ok, "{}", figures);
  }
  const bool on_drbd = volume.config.data.volume == config::Volume::drbd;
  return fault(
      {.cause = "slow-disk", .next = on_drbd ? "drbdadm status" : "iostat -x 1", .grade = Grade::warning},
      "{}; etcd wants a p99 under {} ms. Look for other I/O, or a slow disk or link", figures,
      advised_p99.count());
}

}  // namespace etcd_agent::doctor
