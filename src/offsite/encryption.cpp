#include "encryption.hpp"

#include "etcd_agent/base/files.hpp"
#include "workspace.hpp"

namespace etcd_agent::offsite {
namespace {

// rclone's crypt format: a header, then blocks that each have an authenticator.
constexpr std::string_view crypt_suffix = ".bin";
constexpr std::uint64_t crypt_header = 32;
constexpr std::uint64_t crypt_block = 64 * KiB;
constexpr std::uint64_t crypt_tag = 16;

constexpr std::size_t objects_to_try = 3;

std::uint64_t decrypted_size(std::uint64_t stored) {
  const auto body = stored - std::min(stored, crypt_header);
  const auto tags = (body + crypt_block + crypt_tag - 1) / (crypt_block + crypt_tag) * crypt_tag;
  return body - std::min(body, tags);
}

bool is_passphrase_check(const backup::StoredFile& file) {
  return Path(file.name).filename() == passphrase_check_name;
}

Result<bool> opens_any(Remote& remote, const Files& files, const config::Site& site) {
  if (files.empty()) return false;
  const auto workspace = TRY(Workspace::create(site));
  const Path directory = workspace.path() / "files";
  TRY(fetch(remote, files, true, directory));
  return std::ranges::any_of(files, [&](const auto& file) { return is_present(directory / file.name); });
}

}  // namespace

Contents contents_of(const Files& listing) {
  Contents contents;
  for (auto file : listing) {
    if (std::ranges::count(file.name, '/') > 2) continue;
    const bool encrypted = file.name.ends_with(crypt_suffix);
    if (encrypted) {
      file.name.resize(file.name.size() - crypt_suffix.size());
      file.bytes = decrypted_size(file.bytes);
    }
    if (is_passphrase_check(file) || !backup::timelines_from({file}).empty()) {
      (encrypted ? contents.encrypted : contents.plain).push_back(std::move(file));
    }
  }
  return contents;
}

backup::StoredFile as_encrypted(const backup::StoredFile& file) {
  return {file.name + std::string(crypt_suffix),
          crypt_header + file.bytes + (file.bytes + crypt_block - 1) / crypt_block * crypt_tag};
}

Result<> fetch(Remote& remote, const Files& files, bool encrypted, const Path& directory) {
  TRY(make_directories(directory, 0700));
  const auto needed = total_bytes(files) * (encrypted ? 2 : 1);
  if (const auto free = TRY(disk_space(directory)).free; free < needed) {
    return fail("fetching from {} needs {} in {}, which has {} free. Make room there", remote.describe(),
                format_size(needed), directory.parent_path().parent_path(), format_size(free));
  }
  if (!encrypted) return remote.download(files, directory);

  const Path sealed = directory.native() + ".encrypted";
  Files stored;
  std::ranges::transform(files, std::back_inserter(stored), as_encrypted);
  auto fetched = remote.download(stored, sealed);
  if (fetched) fetched = remote.decrypt(sealed, stored, directory);
  TRY(remove_tree(sealed));
  return fetched;
}

Result<> check_passphrase(Remote& remote, const Contents& contents, const config::Site& site) {
  if (contents.encrypted.empty()) return {};
  if (!remote.encrypts()) {
    return fail("{} holds encrypted backups. Name the file with their passphrase in offsite.passphrase_file",
                remote.describe());
  }
  Files checks;
  Files others;
  for (const auto& file : contents.encrypted) {
    // An empty object opens with any passphrase.
    if (file.bytes > 0) (is_passphrase_check(file) ? checks : others).push_back(file);
  }
  std::ranges::stable_sort(others, {}, &backup::StoredFile::bytes);
  others.resize(std::min(others.size(), objects_to_try));
  if ((checks.empty() && others.empty()) || TRY(opens_any(remote, checks, site)) ||
      TRY(opens_any(remote, others, site))) {
    return {};
  }
  return fail("wrong passphrase: the one in offsite.passphrase_file does not open the backups in {}",
              remote.describe());
}

Result<> check_encryption(Remote& remote, const Contents& contents, const config::Site& site) {
  if (remote.encrypts() && contents.encrypted.empty() && !contents.plain.empty()) {
    return fail(
        "{} holds backups that are not encrypted. Give encrypted ones a new prefix in backup.remote, or "
        "remove offsite.passphrase_file",
        remote.describe());
  }
  return check_passphrase(remote, contents, site);
}

}  // namespace etcd_agent::offsite
