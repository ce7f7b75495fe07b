#include "etcd_agent/offsite/mirror.hpp"

#include <unistd.h>

#include <cctype>
#include <climits>

#include "encryption.hpp"
#include "etcd_agent/base/json.hpp"
#include "prune.hpp"
#include "workspace.hpp"

namespace etcd_agent::offsite {

JSON_FIELDS(Coverage, runs, notes)

namespace {

constexpr int memory_format = 1;
constexpr Duration trust_memory_for = 1h;

// What the remote had after the last run, which spares a listing for each batch of changes.
struct Memory {
  std::string remote;  // empty while a run is under way, since that may end anywhere
  WallTime listed;
  std::optional<WallTime> mirrored;
  bool object_store = false;
  std::map<std::string, Coverage> timelines;
};
JSON_FIELDS(Memory, remote, listed, mirrored, object_store, timelines)

Path memory_path(const config::Site& site) { return offsite_dir(site) / "mirror.json"; }

Memory recall(const config::Site& site) {
  return load_document<Memory>(memory_path(site), memory_format).value_or(std::nullopt).value_or(Memory{});
}

std::string host_prefix(const config::Offsite& settings) {
  if (!settings.host.empty()) return settings.host;
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  ::gethostname(buffer.data(), HOST_NAME_MAX);
  std::string name = buffer.data();
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return name.empty() || name.starts_with('.') ? "host" + name : name;
}

// Not those of another host's repository that was copied into a subdirectory.
Result<Timelines> written_here(const backup::Repository& repository) {
  auto timelines = TRY(repository.timelines());
  const auto elsewhere = [](const auto& file) { return file.name != without_prefix(file.name); };
  for (auto& timeline : timelines) {
    std::erase_if(timeline.fulls, elsewhere);
    std::erase_if(timeline.segments, elsewhere);
  }
  std::erase_if(timelines,
                [&](const auto& timeline) { return !is_present(repository.directory() / timeline.name); });
  return timelines;
}

// One run: learn what the remote has, gather what it lacks in one directory, and send that.
class MirrorRun {
 public:
  MirrorRun(const config::Config& config, const MirrorOptions& options, Remote remote, Workspace workspace)
      : config_(config),
        options_(options),
        remote_(std::move(remote)),
        workspace_(std::move(workspace)),
        repository_(config.backup.dir),
        prefix_(host_prefix(config.offsite)),
        outgoing_(workspace_.path() / (options.fulls ? "fulls" : "changes")) {}

  Result<Mirrored> run() {
    const WallTime begun = wall_now();
    outcome_.remote =
        fmt::format("{}{}{}", remote_.describe(), remote_.describe().ends_with(':') ? "" : "/", prefix_);
    TRY(learn_remote());
    const auto local = TRY(written_here(repository_));
    for (const auto& timeline : local) {
      outcome_.revision = 0;  // only the last timeline's counts
      if (options_.fulls) TRY(gather_fulls(timeline));
      if (options_.changes) TRY(gather_changes(timeline));
    }
    if (options_.fulls) TRY(gather_passphrase_check());

    const auto sent = send();
    if (sent && options_.changes) {
      std::erase_if(memory_.timelines, [&](const auto& entry) {
        return std::ranges::find(local, entry.first, &backup::Timeline::name) == local.end();
      });
      memory_.mirrored = begun;
      TRY(remember(identity()));
    }
    // Also after a failure, which may be for want of room.
    if (options_.fulls) apply_retention(local);
    TRY(sent);
    return outcome_;
  }

 private:
  [[nodiscard]] std::string identity() const { return remote_.fingerprint() + ' ' + prefix_; }

  Result<> remember(std::string remote) {
    if (!options_.changes || options_.dry_run) return {};
    memory_.remote = std::move(remote);
    return save_document(memory_path(config_.site), memory_format, memory_, {.durable = false});
  }

  Result<> learn_remote() {
    memory_ = recall(config_.site);
    // A filesystem is always listed: rclone would make the directory of a share that has been unmounted.
    const bool trusted = options_.trust_memory && !options_.fulls && memory_.object_store &&
                         memory_.remote == identity() && abs(wall_now() - memory_.listed) < trust_memory_for;
    TRY(remember({}));
    if (trusted) return {};

    const auto contents = contents_of(TRY(remote_.list()));
    TRY(check_encryption(remote_, contents, config_.site));
    stored_ = remote_.encrypts() ? contents.encrypted : contents.plain;
    Files own;
    for (const auto& file : stored_) {
      if (!file.name.starts_with(prefix_ + '/')) continue;
      own.push_back(file);
      sizes_[file.name.substr(prefix_.size() + 1)] = file.bytes;
    }
    memory_.timelines = coverage_of(own);
    memory_.listed = wall_now();
    memory_.object_store = TRY(remote_.is_object_store());
    return {};
  }

  Result<> gather_link(const std::string& name, std::uint64_t bytes) {
    TRY(make_directories((outgoing_ / name).parent_path(), 0700));
    if (::symlink((repository_.directory() / name).c_str(), (outgoing_ / name).c_str()) != 0) {
      return fail_errno("cannot make {}", outgoing_ / name);
    }
    batch_.push_back({name, bytes});
    return {};
  }

  Result<> gather_text(const std::string& name, std::string_view text) {
    TRY(make_directories((outgoing_ / name).parent_path(), 0700));
    batch_.push_back({name, text.size()});
    return write_atomically(outgoing_ / name, text, {.durable = false});
  }

  Result<> gather_fulls(const backup::Timeline& timeline) {
    for (const auto& full : timeline.fulls) {
      outcome_.revision = std::max(outcome_.revision, full.revision);
      // A shorter object is replaced. A longer one is not: then it is the local file that lost its end.
      const auto stored = sizes_.find(full.name);
      if (stored == sizes_.end() || stored->second < full.stored_bytes) {
        TRY(gather_link(full.name, full.stored_bytes));
      }
    }
    return {};
  }

  Result<> gather_changes(const backup::Timeline& timeline) {
    auto& coverage = memory_.timelines[timeline.name];
    for (const auto& segment : timeline.segments) {
      const auto reach = coverage.reach_from(segment.first_revision);
      outcome_.revision = std::max(outcome_.revision, segment.last_revision);
      if (reach >= segment.last_revision) continue;
      if (!segment.open && reach < segment.first_revision) {
        TRY(gather_link(segment.name, segment.stored_bytes));
        coverage.add(segment.first_revision, segment.last_revision);
        continue;
      }
      const auto copies =
          repository_.copy_changes({.name = timeline.name, .segments = {segment}}, reach, outgoing_);
      if (!copies) {
        if (copies.error().number != 0) return std::unexpected(copies.error());
        outcome_.warnings.push_back(copies.error().message);  // damage must not hold back what follows it
        continue;
      }
      for (const auto& copy : *copies) {
        batch_.push_back({copy.name, copy.stored_bytes});
        coverage.add(copy.first_revision, copy.last_revision);
      }
    }
    for (const auto& file : TRY(list_directory(repository_.directory() / timeline.name))) {
      // Not empty, since some stores take an empty object for a folder.
      if (backup::is_note(file) && coverage.notes.insert(file.filename()).second) {
        TRY(gather_text(without_prefix(file), "\n"));
      }
    }
    return {};
  }

  Result<> gather_passphrase_check() {
    const std::string name(passphrase_check_name);
    if (!remote_.encrypts() || batch_.empty() || sizes_.contains(name)) return {};
    return gather_text(name, "etcd-agent off-site backups, format 1\n");
  }

  Result<> send() {
    if (batch_.empty()) return {};
    if (!options_.dry_run) TRY(remote_.upload(outgoing_, batch_, prefix_, memory_.object_store));
    outcome_.uploaded_bytes = total_bytes(batch_);
    for (const auto& file : batch_) {
      outcome_.uploaded.push_back(file.name);
      if (!sizes_.contains(file.name)) stored_.push_back({prefix_ + '/' + file.name, file.bytes});
    }
    return {};
  }

  void apply_retention(const Timelines& local) {
    const auto pruned = prune({config_, remote_, prefix_, local, stored_, options_.dry_run}, outcome_);
    if (!pruned) {
      outcome_.warnings.push_back(
          fmt::format("old backups stay on the remote: {}. For a write-once bucket, set offsite.min_age to "
                      "its lock period",
                      pruned.error().message));
    }
  }

  const config::Config& config_;
  MirrorOptions options_;
  Remote remote_;
  Workspace workspace_;
  backup::Repository repository_;
  std::string prefix_;
  Path outgoing_;

  Memory memory_;
  Files stored_;                                // under every prefix, if the remote was listed
  std::map<std::string, std::uint64_t> sizes_;  // under ours
  Files batch_;
  Mirrored outcome_;
};

}  // namespace

Result<Mirrored> mirror(const config::Config& config, const MirrorOptions& options) {
  if (!config.offsite.remote) return fail("there is no remote to mirror to. Set backup.remote");
  auto remote = TRY(Remote::open(config, *config.offsite.remote));
  auto workspace = TRY(Workspace::create(config.site));
  const auto turn = [&](bool wanted, const Path& name) -> Result<Fd> {
    if (!wanted || options.dry_run) return Fd();
    return during("another upload is under way", lock_file(offsite_dir(config.site) / name, now() + 1h));
  };
  const Fd fulls_turn = TRY(turn(options.fulls, "fulls.lock"));
  const Fd changes_turn = TRY(turn(options.changes, "changes.lock"));
  return MirrorRun(config, options, std::move(remote), std::move(workspace)).run();
}

std::optional<WallTime> last_mirrored(const config::Site& site) { return recall(site).mirrored; }

}  // namespace etcd_agent::offsite
