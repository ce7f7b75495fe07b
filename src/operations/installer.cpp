#include "installer.hpp"

#include <sys/stat.h>

#include "etcd_agent/host/child.hpp"

namespace etcd_agent::operations {

bool is_ours(const Path& host_file) { return read_file(host_file).value_or("").contains(host_file_mark); }

bool is_current(const HostFile& file) {
  struct stat status{};
  return ::stat(file.path.c_str(), &status) == 0 && (status.st_mode & ALLPERMS) == file.mode &&
         read_file(file.path) == file.text;
}

Result<> Installer::apply(std::string description, const std::function<Result<>()>& change) {
  TRY(dry_run_ ? Result<>() : during("cannot " + description, change()));
  changes_.push_back(std::move(description));
  return {};
}

Result<> Installer::write(const HostFile& file) {
  if (is_current(file)) {
    return {};
  }
  return apply(fmt::format("write {}", file.path), [&]() -> Result<> {
    TRY(make_directories(file.path.parent_path()));
    return write_atomically(file.path, file.text, {.mode = file.mode});
  });
}

Path Installer::kept_copy(const Path& path) const { return site_.state_dir / "replaced" / path.filename(); }

Result<> Installer::replace(const HostFile& file) {
  if (const auto theirs = TRY(read_if_present(file.path)); theirs && !is_ours(file.path)) {
    TRY(write({.path = kept_copy(file.path), .text = *theirs, .mode = file.mode}));
  }
  return write(file);
}

Result<> Installer::put_back(const HostFile& file) {
  if (!is_ours(file.path)) {
    return {};
  }
  if (const auto theirs = TRY(read_if_present(kept_copy(file.path)))) {
    TRY(write({.path = file.path, .text = *theirs, .mode = file.mode}));
    return dry_run_ ? Result<>() : remove_file(kept_copy(file.path));
  }
  return apply(fmt::format("remove {}", file.path), [&] { return remove_file(file.path); });
}

Result<> Installer::divert(const Path& path, bool diverted) {
  const auto program = host::find_program("dpkg-divert");
  if (!program) {
    return {};
  }
  const std::string target = TRY(host::output_of({.arguments = {*program, "--truename", path}}, 30s));
  const bool is_diverted = trim(target) == kept_copy(path).native();
  if (is_diverted == diverted || (diverted && trim(target) != path.native())) {
    return {};  // nothing to do, or someone else has diverted it already
  }
  return apply(fmt::format("{} dpkg's diversion of {}", diverted ? "add" : "remove", path),
               [&]() -> Result<> {
                 TRY(make_directories(kept_copy(path).parent_path()));
                 TRY(host::output_of({.arguments = {*program, "--local", "--no-rename", "--divert",
                                                    kept_copy(path), diverted ? "--add" : "--remove", path}},
                                     30s));
                 return {};
               });
}

}  // namespace etcd_agent::operations
