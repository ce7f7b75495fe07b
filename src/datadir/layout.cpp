#include "etcd_agent/datadir/layout.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/host/mounts.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::datadir {
namespace {

// The first path under `directory`, at most `depth` levels down, that `wanted` accepts.
std::optional<Path> find_under(const Path& directory, int depth,
                               const std::function<bool(const Path&)>& wanted) {
  for (const Path& entry : list_directory(directory).value_or(std::vector<Path>())) {
    if (wanted(entry)) {
      return entry;
    }
    if (auto found = depth > 1 ? find_under(entry, depth - 1, wanted) : std::nullopt) {
      return found;
    }
  }
  return std::nullopt;
}

// Data under other releases' names. A link or a hard-linked twin is not a second copy.
Result<std::vector<Path>> copies_in_other_releases(const config::Config& config) {
  std::vector<Path> releases = TRY(list_directory(config.data.base_dir));
  releases.push_back(config.data.base_dir);
  std::vector<Path> copies;
  for (const Path& release : releases) {
    const Path candidate = resolve(release / (config.etcd.name + ".etcd"));
    const auto is_twin = [&](const Path& copy) {
      std::error_code ignored;
      return copy == candidate || equivalent(store::db_file(copy), store::db_file(candidate), ignored);
    };
    if (holds_data(candidate) && std::ranges::none_of(copies, is_twin)) {
      copies.push_back(candidate);
    }
  }
  return copies;
}

Result<Location> give_manifest(const config::Config& config, const Path& data_dir, bool created) {
  const Path& base_dir = config.data.base_dir;
  TRY(make_directories(base_dir));
  const Path real_base = resolve(base_dir);
  const Path real_dir = resolve(data_dir);
  if (!is_within(real_dir, real_base)) {
    return fail("{} leads to {}, outside data.base_dir. Set data.base_dir to the data's volume", data_dir,
                real_dir);
  }
  const Fd lock = TRY(lock_directory(base_dir, now() + 30s));
  if (!is_present(manifest_path(base_dir))) {
    TRY(write_manifest(
        base_dir,
        {.live = real_dir.lexically_relative(real_base), .identity = new_identity(), .created = created}));
  }
  return locate(config);
}

}  // namespace

Result<> check_volume(const config::Data& data) {
  if (data.volume == config::Volume::none) {
    return {};
  }
  const bool on_drbd = data.volume == config::Volume::drbd;
  const auto mount = TRY(host::find_mount(data.base_dir));
  if (!mount) {
    return fail("{} is not mounted. {} it first, or use the active controller", data.base_dir,
                on_drbd ? "Promote DRBD and mount" : "Mount");
  }
  if (on_drbd && !mount->is_drbd()) {
    return fail(
        "{} is mounted from {}, which is not a DRBD device. Mount the DRBD volume, or set data.volume = "
        "\"mount\"",
        data.base_dir, mount->source);
  }
  if (on_drbd && host::is_device_read_only(mount->device)) {
    return fail("{} is on {}, which is Secondary. Promote it first", data.base_dir, mount->source);
  }
  if (mount->read_only) {
    return fail("{} is read-only. Look for errors in the kernel's log, and mount it read-write",
                data.base_dir);
  }
  return {};
}

bool holds_data(const Path& data_dir) { return is_present(store::member_dir(data_dir)); }

Result<Location> locate(const config::Config& config) {
  if (auto manifest = TRY(read_manifest(config.data.base_dir))) {
    const Path data_dir =
        manifest->live == "." ? config.data.base_dir : config.data.base_dir / manifest->live;
    return Location{.data_dir = data_dir, .manifest = std::move(manifest)};
  }
  const Path configured = config.data_dir();
  if (holds_data(configured) || !config.data.dir.empty()) {
    return Location{.data_dir = configured};
  }
  const auto copies = TRY(copies_in_other_releases(config));
  if (copies.size() > 1) {
    return fail("both {} and {} hold a database. Set data.dir to the one that is current", copies[0],
                copies[1]);
  }
  return Location{.data_dir = copies.empty() ? configured : copies.front()};
}

Result<Location> adopt(const config::Config& config) {
  TRY(check_volume(config.data));
  Location location = TRY(locate(config));
  if (location.manifest || !holds_data(location.data_dir)) {
    return location;
  }
  return give_manifest(config, location.data_dir, true);
}

Result<std::optional<std::string>> sign_of_earlier_database(const config::Config& config) {
  const auto is_member_dir = [](const Path& path) {
    return is_present(path / "wal") || is_present(path / "snap");
  };
  if (const auto data = find_under(config.data.base_dir, 3, is_member_dir)) {
    return fmt::format("{} holds etcd's files", *data);
  }
  const HostMemory memory = TRY(read_memory(config.site.state_dir));
  if (memory.database) {
    return fmt::format("this host has served the database {}", memory.database->uuid);
  }
  TRY(list_directory(config.backup.dir));  // one that cannot be read may hold anything
  if (find_under(config.backup.dir, 5, [](const Path& path) { return path.extension() == ".zst"; })) {
    return fmt::format("{} holds backups", config.backup.dir);
  }
  return std::nullopt;
}

Result<Location> plan_first_database(const config::Config& config) {
  const Location location = TRY(adopt(config));
  if (location.manifest) {
    return fail("{} already has a database, in {}", config.data.base_dir, location.data_dir);
  }
  return give_manifest(config, location.data_dir, false);
}

Result<std::optional<host::Account>> etcd_account(const config::Config& config) {
  if (!config.site.under_systemd()) {
    return std::nullopt;
  }
  return TRY(host::find_account(config.service.user));
}

Result<> hand_to_etcd(const config::Config& config, const Path& data_dir) {
  TRY(make_directories(data_dir, S_IRWXU));
  if (const auto account = TRY(etcd_account(config))) {
    TRY(change_owner_of_tree(resolve(data_dir), account->owner));
  }
  struct stat status{};
  if (::stat(data_dir.c_str(), &status) != 0 ||
      ((status.st_mode & ALLPERMS) != S_IRWXU && ::chmod(data_dir.c_str(), S_IRWXU) != 0)) {
    return fail_errno("cannot set the mode of {}", data_dir);
  }
  return {};
}

}  // namespace etcd_agent::datadir
