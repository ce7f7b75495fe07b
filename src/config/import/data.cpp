// Where the data is, on what volume, who starts etcd and as whom.
#include "draft.hpp"
#include "etcd_agent/base/files.hpp"

namespace etcd_agent::config {
namespace {

Result<Path> take_data_dir(Setup& setup, const Surroundings& host) {
  const auto option = setup.take("data-dir");
  Path dir = host.data_dir;
  if (!dir.empty()) {
    if (option) {
      setup.change(*option, fmt::format("--data-dir says {}", dir));
    }
  } else if (option) {
    dir = TRY(literal_value(*option));
    if (!dir.is_absolute()) {
      return fail("{}: {}: {} depends on where etcd was started. Give the full path with --data-dir",
                  option->origin, option->key, one_line(dir.native()));
    }
  } else if (setup.format == Setup::Format::environment) {
    dir = "/var/lib/etcd/default";
    setup.assume("data.dir", fmt::format("{}, as in Debian's unit. If it is not, give --data-dir", dir));
  } else {
    return fail("the file names no data-dir. Give the full path with --data-dir");
  }
  dir = dir.lexically_normal();
  return dir.has_filename() ? dir : dir.parent_path();
}

// <base_dir>/<release, or db>/<name>.etcd
bool follows_layout(const Path& dir, const std::string& name) {
  const std::string release = dir.parent_path().filename();
  const bool is_release = release.contains('.') && release.find_first_not_of("0123456789.") == release.npos;
  return dir.filename() == name + ".etcd" && (is_release || release == "db");
}

// The mount that is there for etcd's sake. One further up, such as /var, is just the host's disk.
std::pair<Path, Volume> find_volume(const Path& dir, const Path& base_dir, const Surroundings& host) {
  for (Path at = dir; at != at.root_path() && !is_within(Site().state_dir, at); at = at.parent_path()) {
    const Volume volume = host.volume_at(at);
    if (volume == Volume::drbd || (volume == Volume::mount && is_within(at, base_dir))) {
      return {at, volume};
    }
  }
  return {base_dir, Volume::none};
}

void choose_role(Setup& setup, bool has_data, bool replicated, Draft& draft) {
  // With no data in sight this may be a standby, where a start of the agent's own would make an empty
  // database.
  const bool always = !replicated && (setup.clustered || (has_data && setup.starts_at_boot.value_or(true)));
  draft.set("role", "mode", always ? "always" : "initial-primary");
  setup.assume("role.mode", always ? "always: the agent starts etcd at boot. If an HA manager does that, set "
                                     "\"initial-primary\""
                                   : "initial-primary: after a boot, etcd stays stopped until the HA manager "
                                     "starts it. On a host with no manager, set \"always\"");
}

void choose_user(Setup& setup, const std::string& owner) {
  if (setup.service.contains("user")) {
    return;
  }
  if (owner.empty()) {
    setup.assume("service.user", "etcd. If etcd runs as another user, name that one");
  } else {
    setup.service["user"] = owner;
    setup.assume("service.user", fmt::format("{}, who owns the data", owner));
  }
}

}  // namespace

Result<> import_data(Setup& setup, const std::string& name, const Surroundings& host, Draft& draft) {
  const Path dir = TRY(take_data_dir(setup, host));
  if (const auto wal = setup.take("wal-dir"); wal && Path(wal->value) / "" != dir / "member/wal/") {
    return fail(
        "{}: {}: the agent checks and replaces the WAL with the rest of the data. Stop etcd, move the WAL "
        "to {}/member/wal, remove this setting and import again",
        wal->origin, wal->key, dir);
  }
  const std::string owner = host.owner_of(dir / "member");
  const bool layout = follows_layout(dir, name);
  const Path layout_base = dir.parent_path().parent_path();
  // /var/lib/etcd keeps the manifest and older copies inside itself, not among other programs' data.
  const bool shared_parent = is_within(Site().state_dir, dir.parent_path());
  const Path plain_base = shared_parent ? dir : dir.parent_path();
  auto [base_dir, volume] = find_volume(dir, layout ? layout_base : plain_base, host);
  if (volume == Volume::none && owner.empty()) {
    volume = layout ? Volume::drbd : Volume::none;
    setup.assume("data.volume",
                 layout ? fmt::format("drbd: {} is not mounted, as on a standby", base_dir)
                        : fmt::format("none: {} holds no data and is on no volume of its own. If this is a "
                                      "standby, use what the active host's import gives",
                                      dir));
  }

  draft.set("data", "base_dir", base_dir.native());
  if (layout && base_dir == layout_base) {
    draft.set("data", "software_version", dir.parent_path().filename().native());
  } else {
    draft.set("data", "dir", dir.native());
  }
  const std::map<Volume, const char*> names{
      {Volume::drbd, "drbd"}, {Volume::mount, "mount"}, {Volume::none, "none"}};
  draft.set("data", "volume", names.at(volume));
  choose_role(setup, !owner.empty(), volume == Volume::drbd || (layout && volume == Volume::mount), draft);
  choose_user(setup, owner);
  return {};
}

}  // namespace etcd_agent::config
