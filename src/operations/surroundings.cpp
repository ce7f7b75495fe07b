#include "etcd_agent/operations/surroundings.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <array>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/mounts.hpp"

namespace etcd_agent::operations {
namespace {

// The unit, then its drop-ins in name order. A file hides its namesakes in the directories after its own.
std::string text_of_unit(const std::string& unit) {
  std::map<std::string, Path> files;
  for (const Path directory : {"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system",
                               "/usr/lib/systemd/system", "/lib/systemd/system"}) {
    if (is_present(directory / unit)) {
      files.emplace("", directory / unit);
    }
    for (const Path& drop_in : list_directory(directory / (unit + ".d")).value_or(std::vector<Path>())) {
      if (drop_in.extension() == ".conf") {
        files.emplace(drop_in.filename(), drop_in);
      }
    }
  }
  std::string text;
  for (const auto& [name, path] : files) {
    text += read_file(path).value_or("") + "\n";
  }
  return text;
}

config::Volume volume_mounted_at(const Path& path) {
  const auto mount = host::find_mount(path).value_or(std::nullopt);
  if (!mount) {
    return config::Volume::none;
  }
  return mount->is_drbd() ? config::Volume::drbd : config::Volume::mount;
}

std::string name_of_owner(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return "";
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwuid_r(status.st_uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : "root";  // only root can use the files of a user who is gone
}

// etcd parses its flags in order, and --version keeps it from starting.
bool binary_has_flag(const Path& binary, const std::string& flag) {
  const auto ran =
      host::run({.arguments = {binary, "--version", "--" + flag + "=0"}, .inherit_environment = false}, 20s);
  return !ran || !ran->errors.contains("flag provided but not defined");
}

}  // namespace

config::Surroundings survey_host() {
  const std::string unit = config::Site().etcd_unit;
  utsname system{};
  ::uname(&system);
  return {.unit_text = text_of_unit(unit),
          .unit_enabled = is_present("/etc/systemd/system/multi-user.target.wants/" + unit),
          .host_name = system.nodename,
          .volume_at = volume_mounted_at,
          .owner_of = name_of_owner,
          .has_flag = binary_has_flag};
}

}  // namespace etcd_agent::operations
