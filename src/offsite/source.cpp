#include "etcd_agent/offsite/source.hpp"

#include "encryption.hpp"
#include "etcd_agent/backup/gardener.hpp"
#include "etcd_agent/base/files.hpp"
#include "remote_source.hpp"

namespace etcd_agent::offsite {
namespace {

using SourcePointer = std::unique_ptr<backup::Source>;

Result<SourcePointer> open_remote(const config::Config& config, const config::RemoteName& name) {
  using enum RemoteSource::Format;
  auto remote = TRY(Remote::open(config, name));
  remote.lift_bandwidth_limit();
  const auto listing = TRY(remote.list());
  const auto contents = contents_of(listing);
  // Where backups should be encrypted, plain ones could be anybody's.
  const auto check = name == config.offsite.remote ? check_encryption : check_passphrase;
  TRY(check(remote, contents, config.site));

  auto format = contents.encrypted.empty() ? plain : encrypted;
  const auto timelines = backup::timelines_from(format == plain ? contents.plain : contents.encrypted);
  auto chains = backup::chains_of(timelines);
  if (chains.empty()) {
    format = gardener;
    chains = TRY(during(remote.describe(), backup::gardener_chains(listing)));
  }
  return std::make_unique<RemoteSource>(std::move(remote), config.site, format, std::move(chains),
                                        backup::headless_of(timelines));
}

// Whether it is the top of an encrypted mirror, or one host's part of it.
bool holds_encrypted_mirror(const Path& directory) {
  const auto check = as_encrypted({std::string(passphrase_check_name)}).name;
  auto folders = list_directory(directory).value_or(std::vector<Path>{});
  folders.push_back(directory);
  return std::ranges::any_of(folders, [&](const Path& folder) { return is_present(folder / check); });
}

Result<SourcePointer> open_directory(const config::Config& config, const Path& directory) {
  if (holds_encrypted_mirror(directory)) return open_remote(config, {.path = directory});
  SourcePointer ours = std::make_unique<backup::Repository>(directory);
  if (!TRY(ours->chains()).empty()) return ours;
  return std::make_unique<backup::GardenerStore>(directory);
}

Result<bool> holds_backups(const config::Config& config) {
  const auto listing = TRY(TRY(Remote::open(config, *config.offsite.remote)).list());
  const auto contents = contents_of(listing);
  const auto gardeners = backup::gardener_chains(listing);
  return !backup::timelines_from(contents.plain).empty() ||
         !backup::timelines_from(contents.encrypted).empty() || !gardeners || !gardeners->empty();
}

}  // namespace

Result<SourcePointer> open_source(const config::Config& config, const std::string& from) {
  std::error_code error;
  if (std::filesystem::is_directory(from, error)) {
    return open_directory(config, std::filesystem::absolute(from, error));
  }
  if (is_present(from)) return fail("{} is neither a directory of backups nor a remote", one_line(from));
  auto name = config::parse_remote(from);
  if (!name) return fail("{} does not exist. A remote is written NAME:BUCKET/PREFIX", one_line(from));
  // Messages show the configured remote without its options, and it can be typed as shown.
  if (config.offsite.remote && from == config.offsite.remote->shown()) name = config.offsite.remote;
  return open_remote(config, *name);
}

std::optional<std::string> sign_of_earlier_database(const config::Config& config) {
  if (!config.offsite.remote) return std::nullopt;
  const auto found = holds_backups(config);
  const std::string name = config.offsite.remote->shown();
  if (!found) return fmt::format("the remote {} may hold backups ({})", name, found.error().message);
  if (!*found) return std::nullopt;
  return fmt::format("the remote {} holds backups (`etcd-agent restore --from {} --yes` brings them back)",
                     name, shell_quote(name));
}

Result<> check_setup(const config::Config& config) {
  if (config.offsite.remote) TRY(Remote::open(config, *config.offsite.remote));
  return {};
}

}  // namespace etcd_agent::offsite
