#include "etcd_agent/datadir/release.hpp"

#include <unistd.h>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/datadir/layout.hpp"

namespace etcd_agent::datadir {

Result<std::optional<Path>> link_release(const config::Config& config, const Path& live) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  Path wanted = config.data_dir();
  if (!config.data.dir.empty() || fs::equivalent(wanted, live, ignored)) {
    return std::nullopt;
  }
  // Links go straight to the real directory, so that removing one release's link breaks no other's.
  const Path real = resolve(live);
  const Path base = resolve(config.data.base_dir);
  if (holds_data(wanted)) {
    return fail(
        "{} holds a copy of the data that is not used; the live data is in {}. Run `etcd-agent clean`",
        wanted, live);
  }

  Path release = base / config.data.software_version;
  // Where `exists` is false, there is nothing or a dangling link.
  if (!fs::exists(release, ignored) && real.filename() == wanted.filename() && real.parent_path() != base) {
    TRY(link_durably(real.parent_path().lexically_relative(base), release));
    return release;
  }

  // Configuration management often makes the release's directory, and an empty data directory in it.
  TRY(make_directories(release));
  const Path parent = resolve(release);
  if (is_within(parent, real)) {
    return fail("cannot link {} to the live data in {}. Choose another data.software_version", wanted, live);
  }
  if (fs::is_directory(fs::symlink_status(wanted, ignored))) {
    if (::rmdir(wanted.c_str()) != 0) {
      return fail_errno("cannot replace {} with a link to the live data", wanted);
    }
  } else if (fs::exists(wanted, ignored)) {
    return fail("{} is in the way of a link to the live data in {}. Remove it", wanted, live);
  }
  TRY(link_durably(real.lexically_relative(parent), wanted));
  return wanted;
}

}  // namespace etcd_agent::datadir
