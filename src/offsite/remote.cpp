#include "remote.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "etcd_agent/base/files.hpp"

namespace etcd_agent::offsite {
namespace {

// The name that the remote has in arguments when it is seen through rclone's crypt.
constexpr std::string_view crypt_remote = "etcdagentcrypt";

constexpr int directory_not_found = 3;  // rclone's exit code
constexpr std::size_t max_listing_bytes = 256 * MiB;
constexpr std::size_t max_passphrase_bytes = 4 * KiB;

std::string place_in(std::string_view remote, std::string_view path = {}) {
  return fmt::format("{}:{}", remote, path);
}

Result<std::string> read_passphrase(const Path& file) {
  if (file.empty()) return std::string();
  const std::string text = TRY(during("offsite.passphrase_file", read_file(file, max_passphrase_bytes)));
  const std::string_view passphrase = trim(without_bom(text));
  if (passphrase.empty() || passphrase.find_first_of(std::string_view("\r\n\0", 3)) != passphrase.npos) {
    return fail("offsite.passphrase_file: {} must hold one line of text, the passphrase", file);
  }
  return std::string(passphrase);
}

Result<Files> parse_listing(std::string_view text) {
  Files files;
  for (const auto line : lines(text)) {
    const auto separator = line.find(';');
    const auto bytes = parse_integer(line.substr(0, separator));
    if (separator == line.npos || !bytes) return fail("rclone gave a listing that is not one");
    const auto name = line.substr(separator + 1);
    // A store allows names that would lead out of the directory they are fetched to.
    if (name.starts_with('/') || contains(split(name, '/'), "..")) continue;
    files.push_back({std::string(name), static_cast<std::uint64_t>(std::max<std::int64_t>(*bytes, 0))});
  }
  return files;
}

}  // namespace

Result<Remote> Remote::open(const config::Config& config, const config::RemoteName& name) {
  auto rclone = TRY(Rclone::find(config, name));
  auto passphrase = TRY(read_passphrase(config.offsite.passphrase_file));
  return Remote(std::move(rclone), std::move(passphrase));
}

std::string Remote::fingerprint() const {
  std::string all = connection().target.text() + '\n' + passphrase_;
  for (const auto& [name, value] : connection().environment) {
    if (name.starts_with("RCLONE_CONFIG")) all += fmt::format("\n{}={}", name, value);
  }
  // Short, so that it is no test for a guessed secret.
  return fmt::format("{} {:04x}", describe(), std::hash<std::string>{}(all) & 0xffffU);
}

// On a filesystem the first folder of a relative path plays the bucket's part. A full path must exist
// whole, or an unmounted share would pass for an empty one.
bool Remote::bucket_exists() const {
  auto bucket = connection().target;
  const auto slash = bucket.path.find('/');
  if (connection().object_store || slash == 0 || slash == std::string::npos) return false;
  bucket.path.resize(slash);
  return rclone_
      .output_of("list", {.arguments = {"lsf", place_in(store_remote)}, .environment = store_at(bucket)})
      .has_value();
}

Result<Files> Remote::list() const {
  const Fd output(::memfd_create("listing", MFD_CLOEXEC));
  if (!output) return fail_errno("cannot make a memory file");
  auto command = rclone_.command_for({.arguments = {"lsf", place_in(store_remote), "--recursive",
                                                    "--files-only", "--fast-list", "--format=sp"}});
  command.output = output.get();
  auto rclone = TRY(host::CapturedChild::spawn(command));
  // A long listing has time for as long as it grows.
  const auto size = [&] { return static_cast<std::size_t>(::lseek(output.get(), 0, SEEK_CUR)); };
  for (std::size_t seen = 0; !wait_readable(rclone.child().fd(), now() + rclone_.time_allowed({}));) {
    if (std::exchange(seen, size()) == size() || seen > max_listing_bytes) break;
  }
  const auto finished = rclone.finish(now());
  if (size() > max_listing_bytes) {
    return fail("the listing of {} is larger than {}. Give the backups a prefix of their own", describe(),
                format_size(max_listing_bytes));
  }
  if (finished.exit.code == directory_not_found) {
    if (bucket_exists()) return Files{};
    return fail("cannot list {}: there is no such bucket or directory. Create it, or correct the name",
                describe());
  }
  if (finished.timed_out || !finished.exit.ok()) return std::unexpected(rclone_.failure("list", finished));
  std::string text(size(), '\0');
  if (::pread(output.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    return fail_errno("cannot read rclone's output");
  }
  return during("cannot list " + describe(), parse_listing(text));
}

Result<bool> Remote::is_object_store() const {
  if (connection().object_store || connection().target.name.empty()) return connection().object_store;
  const auto features =
      TRY(rclone_.output_of("reach", {.arguments = {"backend", "features", place_in(store_remote)}}));
  return features.contains("\"BucketBased\": true");
}

// Names stay plain: they hold no keys, and with hidden ones a wrong passphrase would list an empty remote.
Result<Variables> Remote::crypt_over(const std::string& place) {
  if (obscured_passphrase_.empty()) obscured_passphrase_ = TRY(rclone_.obscure(passphrase_));
  Variables variables;
  define_remote(variables, crypt_remote,
                {{"type", "crypt"},
                 {"remote", place},
                 {"filename_encryption", "off"},
                 {"password", obscured_passphrase_}});
  return variables;
}

Result<> Remote::upload(const Path& directory, const Files& files, const std::string& prefix,
                        bool object_store) {
  const auto remote = encrypts() ? crypt_remote : store_remote;
  const auto environment = encrypts() ? TRY(crypt_over(place_in(store_remote))) : Variables{};
  // Too deep for any reader to take it for a repository.
  const std::string incoming = fmt::format(".incoming/{}/{}", prefix, directory.filename());
  const auto copy_to = place_in(remote, object_store ? prefix : incoming);
  TRY(rclone_.output_of("write to",
                        {.arguments = {"copy", directory, copy_to, "--copy-links", "--no-check-dest"},
                         .files = files,
                         .environment = environment}));
  if (object_store) return {};
  TRY(rclone_.output_of("write to",
                        {.arguments = {"move", copy_to, place_in(remote, prefix), "--no-check-dest"},
                         .files = files,
                         .names_files = true,
                         .environment = environment}));
  // What an interrupted upload left. The next one tries again.
  std::ignore = rclone_.run({.arguments = {"purge", place_in(store_remote, incoming)}});
  return {};
}

Result<> Remote::download(const Files& files, const Path& directory) const {
  const auto finished =
      TRY(rclone_.run({.arguments = {"copy", place_in(store_remote), directory, "--no-check-dest",
                                     // Our own checksums say whether an object is damaged.
                                     "--ignore-checksum", "--local-no-set-modtime"},
                       .files = files,
                       .names_files = true}));
  if (finished.timed_out || !finished.exit.ok())
    return std::unexpected(rclone_.failure("read from", finished));
  // rclone passes over a missing object in silence.
  for (const auto& file : files) {
    if (!is_present(directory / file.name)) {
      return fail("{} has vanished from {} since it was listed. Try again", file.name, describe());
    }
  }
  return {};
}

Result<> Remote::decrypt(const Path& from, const Files& files, const Path& to) {
  const auto finished = TRY(rclone_.run({.arguments = {"copy", place_in(crypt_remote), to, "--no-check-dest"},
                                         .files = files,
                                         .environment = TRY(crypt_over(from))}));
  if (finished.timed_out || finished.exit.signal != 0 || finished.errors.contains("no space left")) {
    return std::unexpected(rclone_.failure("decrypt files from", finished));
  }
  return {};
}

Result<> Remote::remove(const Files& files) const {
  if (files.empty()) return {};
  Files names = files;
  for (auto& file : names) file.bytes = 0;
  TRY(rclone_.output_of(
      "delete from", {.arguments = {"delete", place_in(store_remote)}, .files = names, .names_files = true}));
  return {};
}

}  // namespace etcd_agent::offsite
