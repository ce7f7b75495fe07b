#include "etcd_agent/host/mounts.hpp"

#include <libmount/libmount.h>
#include <sys/sysmacros.h>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/handle.hpp"

namespace etcd_agent::host {

bool Mount::is_drbd() const {
  constexpr unsigned drbd_major = 147;
  return major(device) == drbd_major || source.starts_with("/dev/drbd");  // btrfs hides the device's number
}

Result<std::optional<Mount>> find_mount(const Path& mount_point) {
  const Handle<libmnt_table, mnt_unref_table> table(::mnt_new_table_from_file("/proc/self/mountinfo"));
  if (!table) {
    return fail_errno("cannot read the mount table");
  }
  libmnt_fs* entry = ::mnt_table_find_target(table.get(), mount_point.c_str(), MNT_ITER_BACKWARD);
  if (entry == nullptr) {
    return std::nullopt;
  }
  const auto has = [&](const char* option) {
    return ::mnt_fs_get_option(entry, option, nullptr, nullptr) == 0;
  };
  const auto text = [](const char* value) { return value != nullptr ? value : ""; };
  // After an error, ext4 still says "rw" and adds one of the others.
  return Mount{.source = text(::mnt_fs_get_source(entry)),
               .filesystem = text(::mnt_fs_get_fstype(entry)),
               .device = ::mnt_fs_get_devno(entry),
               .read_only = has("ro") || has("emergency_ro") || has("shutdown")};
}

bool is_device_read_only(dev_t device) {
  return read_file(fmt::format("/sys/dev/block/{}:{}/ro", major(device), minor(device))) == "1\n";
}

}  // namespace etcd_agent::host
