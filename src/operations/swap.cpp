#include "etcd_agent/operations/swap.hpp"

#include <sys/stat.h>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/store/data_dir.hpp"
#include "etcd_agent/store/file_writer.hpp"
#include "etcd_agent/store/paths.hpp"

namespace etcd_agent::operations {
namespace {

bool is_mount_point(const Path& directory) {
  struct statx status{};
  return ::statx(AT_FDCWD, directory.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

// Without colons, which many tools take for a host name.
std::string unused_kept_suffix(const std::string& prefix) {
  const std::string stamp = replace_all(replace_all(format_time(wall_now()), ":", ""), "-", "");
  std::string suffix = std::string(kept_suffix) + stamp;
  for (int attempt = 2; is_present(prefix + suffix); ++attempt) {
    suffix = fmt::format("{}{}-{}", kept_suffix, stamp, attempt);
  }
  return suffix;
}

Result<std::string> detail_of(const datadir::Intent& intent, const std::string& name) {
  const auto found = intent.details.find(name);
  if (found == intent.details.end() || found->second.contains('/')) {
    return fail("the manifest's record of an unfinished swap has no usable \"{}\"", name);
  }
  return found->second;
}

Result<> move_member(const Path& from, const Path& to) {
  TRY(make_directories(to, 0700));
  TRY(sync_directory(to.parent_path()));
  return rename_durably(store::member_dir(from), store::member_dir(to));
}

}  // namespace

std::string side_prefix(const config::Config& config, const Path& data_dir) {
  const Path real = resolve(data_dir);
  return real.native() + (real == resolve(config.data.base_dir) || is_mount_point(real) ? "/" : ".");
}

Path kept_dir(const config::Config& config, const Path& data_dir) {
  const std::string prefix = side_prefix(config, data_dir);
  return prefix + unused_kept_suffix(prefix);
}

Result<Staging> Staging::create(const config::Config& config, const Path& data_dir) {
  Staging staging(side_prefix(config, data_dir).append(staging_suffix));
  TRY(staging.clear());
  return staging;
}

Result<> Staging::clear() const {
  TRY(remove_tree(dir_));
  return store::make_member_dirs(dir_);
}

Staging::~Staging() {
  if (!dir_.empty()) {
    log::if_failed(remove_tree(dir_));
  }
}

Result<> copy_durably(const Path& from, const Path& to) {
  std::error_code error;
  std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing, error);
  if (error) {
    return fail_with(error.value(), "cannot copy {} to {}", from, to);
  }
  return TRY(store::FileWriter::resume(to, std::filesystem::file_size(to, error), store::Durability::durable))
      .finish();
}

Result<Path> swap_in(const config::Config& config, const Path& data_dir, Staging staging,
                     const Successor& successor) {
  const Path& base_dir = config.data.base_dir;
  const Path live = resolve(data_dir).lexically_relative(resolve(base_dir));
  if (!is_within(resolve(data_dir), resolve(base_dir))) {
    return fail("{} is outside data.base_dir. Set data.base_dir to the data's volume", data_dir);
  }
  // Every etcd locks its db, also one that the agent did not start and so could not take down.
  if (const Path db = store::db_file(data_dir); is_present(db)) {
    if (const auto lock = lock_file(db, now() + 3s); !lock && lock.error().number == EWOULDBLOCK) {
      return fail("an etcd that the agent has not adopted runs on {}. Stop it, or run `etcd-agent install`",
                  data_dir);
    }
  }
  TRY(datadir::hand_to_etcd(config, staging.dir()));
  TRY(store::sync_member_dirs(staging.dir()));
  TRY(sync_directory(staging.dir().parent_path()));
  const datadir::Intent intent{.kind = std::string(swap_intent),
                               .details = {{"kept", unused_kept_suffix(side_prefix(config, data_dir))},
                                           {"uuid", successor.identity.uuid},
                                           {"generation", std::to_string(successor.identity.generation)},
                                           {"etcd_version", successor.etcd_version.text()}},
                               .began = wall_now()};
  // Even a write that reports failure may have reached the disk, and then the staged data is needed.
  staging.release();
  if (is_present(datadir::manifest_path(base_dir))) {
    TRY(datadir::update_manifest(base_dir, [&](datadir::Manifest& manifest) { manifest.intent = intent; }));
  } else {
    TRY(datadir::write_manifest(base_dir, {.live = live, .identity = successor.identity, .intent = intent}));
  }
  return finish_swap(config, data_dir, intent);
}

// Only `member` moves, so links to the data directory, and other files in it, stay as they are.
Result<Path> finish_swap(const config::Config& config, const Path& data_dir, const datadir::Intent& intent) {
  const std::string prefix = side_prefix(config, data_dir);
  const Path staged = prefix + std::string(staging_suffix);
  const Path kept = prefix + TRY(detail_of(intent, "kept"));
  const Version version = TRY(parse_version(TRY(detail_of(intent, "etcd_version"))));
  const datadir::Identity identity{
      .uuid = TRY(detail_of(intent, "uuid")),
      .generation = static_cast<int>(parse_integer(TRY(detail_of(intent, "generation"))).value_or(1))};

  if (datadir::holds_data(staged)) {
    if (datadir::holds_data(data_dir)) {
      TRY(move_member(data_dir, kept));
    }
    TRY(move_member(staged, resolve(data_dir)));
  } else if (!datadir::holds_data(data_dir)) {
    return fail("an interrupted restore or repair left no data in {} or {}. Move the old data back from {}",
                data_dir, staged, kept);
  }
  TRY(datadir::hand_to_etcd(config, data_dir));
  TRY(remove_tree(staged));
  TRY(datadir::update_manifest(config.data.base_dir, [&](datadir::Manifest& manifest) {
    if (manifest.identity != identity) {
      manifest.backed_up_revision = 0;
    }
    manifest.identity = identity;
    manifest.created = true;
    manifest.etcd_version = version;
    manifest.intent.reset();
  }));
  return is_present(kept) ? kept : Path();
}

}  // namespace etcd_agent::operations
