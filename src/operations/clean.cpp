#include "etcd_agent/operations/clean.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/store/paths.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

namespace fs = std::filesystem;

// What a walk of a tree finds, without following links.
struct TreeFacts {
  std::uint64_t bytes = 0;
  WallTime written{};
  bool has_mount = false;
};

void measure_tree(const Path& path, dev_t volume, TreeFacts& facts) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    return;
  }
  facts.bytes += static_cast<std::uint64_t>(status.st_blocks) * 512;
  // The change time, since a directory that was set aside an hour ago is an hour old whatever it holds.
  facts.written = std::max(facts.written, WallTime(std::chrono::seconds(status.st_ctime)));
  if (S_ISDIR(status.st_mode) && status.st_dev != volume) {
    facts.has_mount = true;
  } else if (S_ISDIR(status.st_mode)) {
    for (const Path& entry : list_directory(path).value_or(std::vector<Path>())) {
      measure_tree(entry, volume, facts);
    }
  }
}

bool is_link(const Path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored);
}

bool is_real_directory(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

// Every name that following `path` goes through, the links on the way included.
void add_names_on_the_way(const Path& path, std::vector<Path>& names, int links_left = 40) {
  Path reached;
  for (const Path& part : path) {
    reached = (reached / part).lexically_normal();
    names.push_back(reached);
    if (is_link(reached) && links_left > 0) {
      std::error_code ignored;
      add_names_on_the_way(reached.parent_path() / fs::read_symlink(reached, ignored), names, links_left - 1);
      reached = resolve(reached);
    }
  }
}

class VolumeSurvey {
 public:
  VolumeSurvey(const config::Config& config, const Path& live, Duration older_than)
      : config_(config), base_(resolve(config.data.base_dir)), live_(resolve(live)), older_than_(older_than) {
    add_names_on_the_way(live, needed_);
    if (resolve(config.data_dir()) == live_) {
      add_names_on_the_way(config.data_dir(), needed_);
    }
  }

  Result<std::vector<Leftover>> run() {
    TRY(look_in(base_, 1));
    // Only a link that stays protects what it leads to, and it protects the links on its way too.
    std::vector<std::pair<Path, std::vector<Path>>> ways;
    for (const Path& link : links_) {
      if (std::ranges::find(found_, link, &Leftover::path) == found_.end()) {
        add_names_on_the_way(link, ways.emplace_back(link, std::vector<Path>()).second);
      }
    }
    struct stat volume{};
    if (::stat(base_.c_str(), &volume) != 0) {
      return fail_errno("cannot examine {}", base_);
    }
    for (Leftover& leftover : found_) {
      TreeFacts facts;
      measure_tree(leftover.path, volume.st_dev, facts);
      leftover.bytes = facts.bytes;
      const auto way = std::ranges::find_if(ways, [&](const auto& entry) {
        // A link to an old release leads to the data directory in it, too.
        const Path target = resolve(entry.first);
        return !is_within(entry.first, leftover.path) &&
               (contains(entry.second, leftover.path) ||
                (target == leftover.path.parent_path() && leftover.path.extension() == ".etcd"));
      });
      const Path parent = leftover.path.parent_path();
      leftover.parent_is_free =
          !contains(needed_, parent) &&
          std::ranges::none_of(ways, [&](const auto& entry) { return contains(entry.second, parent); });
      if (way != ways.end()) {
        leftover.stays_because = fmt::format("the link {} leads to it", way->first);
      } else if (facts.has_mount) {
        leftover.stays_because = "another filesystem is mounted in it";
      } else if (is_open_in_another_etcd(leftover.path)) {
        leftover.stays_because = "an etcd has it open";
      } else if (older_than_ > 0s && wall_now() - facts.written < older_than_) {
        leftover.stays_because = "it was changed at " + format_time(facts.written);
      }
    }
    return found_;
  }

 private:
  Result<> look_in(const Path& directory, int depth) {
    const auto entries = TRY(list_directory(directory));
    for (const Path& entry : entries) {
      if (is_link(entry)) {
        links_.push_back(entry);
      }
      if (!contains(needed_, entry)) {
        if (std::string what = recognise(entry, depth); !what.empty()) {
          found_.push_back({.path = entry, .what = std::move(what)});
        }
      }
      // Deeper than releases go, for the links there. lost+found may be closed to us.
      if (depth < 5 && is_real_directory(entry) && ::access(entry.c_str(), R_OK | X_OK) == 0) {
        TRY(look_in(entry, depth + 1));
      }
    }
    return {};
  }

  [[nodiscard]] std::string recognise(const Path& entry, int depth) const {
    if (std::ranges::any_of(found_, [&](const Leftover& outer) { return is_within(entry, outer.path); })) {
      return "";
    }
    const std::string name = entry.filename();
    const std::string data_name = config_.etcd.name + ".etcd";
    // StarlingX's `db` is no release, and its tools go by it.
    const bool in_release = depth == 2 && name == data_name && entry.parent_path().filename() != "db";
    if (is_link(entry)) {
      const bool is_release_link = (depth == 1 && name != "db" && resolve(entry / data_name) == live_) ||
                                   (in_release && resolve(entry) == live_);
      return is_release_link ? "another release's link to the live data" : "";
    }
    if (!is_real_directory(entry)) {
      return "";
    }
    if (in_release && datadir::holds_data(entry)) {
      return "another release's copy of the data";
    }
    const std::string prefix = side_prefix(config_, live_);
    if (entry.native().starts_with(prefix + std::string(kept_suffix))) {
      return "the data from before a restore, repair, upgrade or rollback";
    }
    return entry.native() == prefix + std::string(staging_suffix)
               ? "left by an operation that was interrupted"
               : "";
  }

  // A hard-linked twin shares the live db's lock, and removing it takes nothing from the live data.
  [[nodiscard]] bool is_open_in_another_etcd(const Path& data_dir) const {
    std::error_code ignored;
    if (is_link(data_dir) || fs::equivalent(store::db_file(data_dir), store::db_file(live_), ignored)) {
      return false;
    }
    const auto db = open_file(store::db_file(data_dir), O_RDONLY);
    return db && ::flock(db->get(), LOCK_SH | LOCK_NB) != 0;
  }

  const config::Config& config_;
  Path base_;
  Path live_;
  Duration older_than_;
  std::vector<Path> needed_;  // on the way to the live data
  std::vector<Path> links_;
  std::vector<Leftover> found_;
};

// While the live data is in doubt, an old copy may be all there is.
Result<> check_live_data_is_good(const config::Config& config, const datadir::Location& location) {
  if (!location.manifest) {
    return fail("the agent has not yet taken over the data in {}. Start etcd first", config.data.base_dir);
  }
  if (location.manifest->intent) {
    return fail("this volume has an unfinished {}. Restart etcd first", location.manifest->intent->kind);
  }
  if (!datadir::holds_data(location.data_dir) ||
      (!serving_etcd(config) &&
       TRY(datadir::check_soundness(location.data_dir)).verdict != datadir::Soundness::Verdict::sound)) {
    return fail("the live data in {} is missing or damaged, so nothing is removed. Run `etcd-agent repair`",
                location.data_dir);
  }
  return {};
}

}  // namespace

Result<std::vector<Leftover>> find_leftovers(const config::Config& config, Duration older_than) {
  TRY(datadir::check_volume(config.data));
  const datadir::Location location = TRY(datadir::locate(config));
  TRY(check_live_data_is_good(config, location));
  return VolumeSurvey(config, location.data_dir, older_than).run();
}

Result<> remove_leftovers(const config::Config& config, const std::vector<Leftover>& agreed,
                          Duration older_than) {
  const auto operation = TRY(control::Operation::begin(config, "clean-up", 30s));
  const Path base = resolve(config.data.base_dir);
  const auto leftovers = TRY(find_leftovers(config, older_than));
  for (const Leftover& leftover : leftovers) {
    const auto before = std::ranges::find(agreed, leftover.path, &Leftover::path);
    if (!leftover.stays_because.empty() || before == agreed.end() || !before->stays_because.empty()) {
      continue;
    }
    TRY(remove_tree(leftover.path));
    control::record_event(config.site, "clean", fmt::format("removed {}: {}", leftover.path, leftover.what));
    // The release's directory goes too, if that has left it empty.
    if (const Path parent = leftover.path.parent_path(); parent != base && leftover.parent_is_free) {
      ::rmdir(parent.c_str());
    }
  }
  return {};
}

}  // namespace etcd_agent::operations
