#include "etcd_agent/datadir/binaries.hpp"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/handle.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/datadir/memory.hpp"

namespace etcd_agent::datadir {
namespace {

// StarlingX has /usr/local/etcd/<version>/stage0/usr/bin/etcd.
constexpr std::array places_in_a_directory{"etcd", "bin/etcd", "usr/bin/etcd", "stage0/usr/bin/etcd"};

Path kept_binaries_dir(const config::Config& config) { return config.site.state_dir / "binaries"; }

// The program at `place`, or those in it and in its subdirectories.
void add_programs_at(const Path& place, std::vector<Path>& programs) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(place, ignored)) {
    programs.push_back(place);
    return;
  }
  std::vector<Path> directories = list_directory(place).value_or(std::vector<Path>());
  directories.push_back(place);
  for (const Path& directory : directories) {
    for (const char* name : places_in_a_directory) {
      programs.push_back(directory / name);
    }
  }
}

std::vector<Path> candidate_programs(const config::Config& config) {
  std::vector<Path> programs{config.etcd.binary};
  for (const std::string& pattern : config.upgrade.binaries) {
    glob_t matches{};
    const Handle<glob_t, ::globfree> owner(&matches);
    ::glob(pattern.c_str(), GLOB_NOCHECK, nullptr, &matches);
    for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc)) {
      add_programs_at(match, programs);
    }
  }
  const HostMemory memory = read_memory(config.site.state_dir).value_or(HostMemory{});
  programs.insert(programs.end(), memory.binaries.begin(), memory.binaries.end());
  if (config.upgrade.keep_binaries) {
    add_programs_at(kept_binaries_dir(config), programs);
  }
  return programs;
}

}  // namespace

std::vector<Binary> available_binaries(const config::Config& config) {
  std::vector<Binary> binaries;
  for (const Path& program : candidate_programs(config)) {
    std::error_code ignored;
    const auto is_same = [&](const Binary& known) { return equivalent(known.path, program, ignored); };
    if (!std::filesystem::is_regular_file(program, ignored) || std::ranges::any_of(binaries, is_same)) {
      continue;
    }
    if (auto binary = inspect_binary(program, config.site.state_dir); log::if_failed(binary)) {
      binaries.push_back(*std::move(binary));
    }
  }
  std::ranges::stable_sort(binaries, std::greater(), &Binary::version);
  return binaries;
}

Result<Binary> choose_binary(const config::Config& config, std::optional<Version> data_version) {
  auto configured = inspect_binary(config.etcd.binary, config.site.state_dir);
  if (!data_version || (configured && configured->version.series() == data_version->series())) {
    return configured;
  }
  for (const Binary& binary : available_binaries(config)) {
    if (binary.version.series() == data_version->series()) {
      return binary;
    }
  }
  if (!configured) {
    return configured;
  }
  return fail(
      "the data is etcd {0}'s, but {1} is {2} and this host has no {0} release. Install one and name it in "
      "upgrade.binaries, or run `etcd-agent {3}`",
      data_version->series_text(), config.etcd.binary, configured->version.text(),
      configured->version > *data_version ? "upgrade" : "rollback");
}

Result<> keep_binary(const config::Config& config, const Binary& binary) {
  const Path& state_dir = config.site.state_dir;
  const Path kept = kept_binaries_dir(config) / binary.version.series_text() / "etcd";
  const auto is_that_release = [&](const Path& path) {
    return inspect_binary(path, state_dir).value_or(Binary{}).version == binary.version;
  };
  std::error_code error;
  if (!config.upgrade.keep_binaries || equivalent(binary.path, kept, error) || is_that_release(kept) ||
      !is_that_release(binary.path)) {
    return {};
  }
  TRY(make_directories(kept.parent_path()));
  const Path partial = kept.parent_path() / "partial";
  TRY(remove_file(partial));
  // A package replaces its files by rename, so a hard link is as good as a copy.
  if (::link(binary.path.c_str(), partial.c_str()) != 0) {
    std::filesystem::copy_file(binary.path, partial, error);
    if (error) {
      TRY(remove_file(partial));
      return fail_with(error.value(), "cannot keep a copy of {} in {}", binary.path, kept.parent_path());
    }
    if (const Fd copy = TRY(open_file(partial, O_RDONLY)); ::fsync(copy.get()) != 0) {
      return fail_errno("cannot write {}", partial);
    }
  }
  return rename_durably(partial, kept);
}

}  // namespace etcd_agent::datadir
