#include "etcd_agent/datadir/binary.hpp"

#include <sys/stat.h>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::datadir {
namespace {

constexpr int version_cache_format = 1;
constexpr Duration time_to_print = 30s;

struct CachedVersion {
  std::string stamp;
  Version version;
};
JSON_FIELDS(CachedVersion, stamp, version)

struct VersionCache {
  std::map<std::string, CachedVersion> binaries;
};
JSON_FIELDS(VersionCache, binaries)

std::string suggest_flag(const Binary& binary, std::string_view name) {
  const auto help = host::run({.arguments = {binary.path, "--help"}}, time_to_print);
  const std::string text = help ? help->output + help->errors : "";
  Strings names;
  for (const std::string_view word : words(text)) {
    if (word.starts_with("--")) {
      names.emplace_back(word.substr(2));
    }
  }
  const auto meant = closest(name, names);
  return meant ? fmt::format("Did you mean {}?", *meant) : "Remove it";
}

}  // namespace

Result<Version> ask_version(const Path& path) {
  const std::string output = TRY(host::output_of({.arguments = {path, "--version"}}, time_to_print));
  const auto said = words(output);
  if (said.size() < 3 || said[0] != "etcd") {
    return fail("it does not say that it is etcd");
  }
  return parse_version(said[2]);
}

Result<Binary> inspect_binary(const Path& path, const Path& state_dir) {
  const Path real = resolve(path);
  struct stat status{};
  if (::stat(real.c_str(), &status) != 0) {
    return fail("there is no etcd at {}. Install etcd, or set etcd.binary", path);
  }
  const std::string stamp = fmt::format("{}:{}:{}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                        status.st_mtim.tv_nsec);
  const Path cache_file = state_dir / "versions.json";
  VersionCache cache = load_document<VersionCache>(cache_file, version_cache_format)
                           .value_or(std::nullopt)
                           .value_or(VersionCache{});
  CachedVersion& entry = cache.binaries[real];
  if (entry.stamp != stamp) {
    entry.version = TRY(during(fmt::format("cannot tell the version of {}", path), ask_version(real)));
    entry.stamp = stamp;
    // Only a cache: a user who may not write it still gets the answer.
    std::ignore = save_document(cache_file, version_cache_format, cache, {.mode = 0644, .durable = false});
  }
  return Binary{.path = real, .version = entry.version};
}

Result<> check_flags(const config::Config& config, const Binary& binary, const Strings& flags) {
  host::Command command{.arguments = flags};
  command.arguments.insert(command.arguments.begin(), binary.path);
  command.arguments.emplace_back("--version");
  const host::Finished parsed = TRY(host::run(command, time_to_print));
  if (parsed.exit.ok()) {
    return {};
  }
  const std::string complaint = parsed.errors.substr(0, parsed.errors.find('\n'));
  for (const auto& [key, value] : config.etcd.flags) {
    const std::string name = flags::name_in(binary.version, flags::plain_name(key));
    const std::string place = config.where("etcd.flags." + key);
    if (complaint.ends_with("not defined: -" + name)) {
      return fail("{}: etcd {} has no such flag. {}", place, binary.version.text(),
                  suggest_flag(binary, name));
    }
    if (complaint.contains(fmt::format(" -{}:", name))) {
      return fail("{}: etcd {} says: {}", place, binary.version.text(), complaint);
    }
  }
  return fail("etcd {} does not take its flags: {}", binary.version.text(),
              complaint.empty() ? parsed.exit.text() : complaint);
}

}  // namespace etcd_agent::datadir
