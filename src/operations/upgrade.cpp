#include "etcd_agent/operations/upgrade.hpp"

#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/operations/backup.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/store/data_dir.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "key_digest.hpp"
#include "member_version.hpp"
#include "stand_in.hpp"
#include "upgrade_intent.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

constexpr Duration upgrade_call_timeout = 30s;
constexpr Duration time_to_serve_again = 10min;

Result<> copy_member_files(const Path& from, const Path& to) {
  std::vector<Path> files = TRY(list_directory(store::snap_dir(from)));
  const auto segments = TRY(store::list_wal(store::wal_dir(from)));
  std::ranges::transform(segments, std::back_inserter(files), &store::WalSegment::path);
  std::uint64_t bytes = 128 * MiB;  // what the next etcd preallocates
  for (const Path& file : files) {
    std::error_code missing;
    const std::uint64_t size = std::filesystem::file_size(file, missing);
    bytes += missing ? 0 : size;
  }
  TRY(backup::require_space(to, bytes, 0, "upgrade"));
  for (const Path& file : files) {
    TRY(copy_durably(file, to / file.lexically_relative(from)));
  }
  return {};
}

class Upgrader {
 public:
  Upgrader(const config::Config& config, control::Operation& operation, const UpgradePlan& plan,
           const StageReport& report, datadir::Location location)
      : config_(config),
        operation_(operation),
        plan_(plan),
        report_(report),
        location_(std::move(location)) {}

  Result<std::string> in_place() {
    const store::Member member = TRY(check_lone_and_healthy());
    report_("taking a full backup");
    const backup::Taken taken = TRY(back_up(config_, backup::TakeFull::always, upgrade_pin(plan_.from)));
    if (const auto rehearsed = rehearse(taken.chain.full, member); !rehearsed) {
      log::if_failed(backup::Repository(config_.backup.dir).unpin(upgrade_pin(plan_.from)));
      return std::unexpected(rehearsed.error());
    }
    for (const datadir::Binary& step : plan_.steps) {
      if (const auto switched = switch_to(step); !switched) {
        return std::unexpected(put_back(step.version, switched.error()));
      }
    }
    TRY(end_upgrade_intent(config_, plan_.to()));
    return comparison_;
  }

  // With no etcd to back up, the present directory is the backup: it is only read, and then kept.
  Result<std::string> on_a_copy() {
    TRY(operation_.take_etcd_down());
    report_("checking the data");
    const auto soundness = TRY(datadir::check_soundness(location_.data_dir, datadir::Depth::thorough));
    if (soundness.verdict != datadir::Soundness::Verdict::sound) {
      return fail("the data in {} is not sound. Run `etcd-agent repair` first", location_.data_dir);
    }
    const auto db = TRY(store::BoltReader::open(store::db_file(location_.data_dir)));
    TRY(check_member_count(TRY(store::summarize(db)).members));
    report_("copying the data");
    Staging copy = TRY(Staging::create(config_, location_.data_dir));
    TRY(copy_member_files(location_.data_dir, copy.dir()));
    TRY(run_steps_on(copy.dir()));
    TRY(record_earlier(plan_.from));
    for (const datadir::Binary& step : plan_.steps) {
      TRY(record_earlier(step.version));
    }
    const Path kept = TRY(
        swap_in(config_, location_.data_dir, std::move(copy), {location_.manifest->identity, plan_.to()}));
    log::if_failed(datadir::write_version_file(location_.data_dir, plan_.to()));
    TRY(operation_.bring_etcd_back());
    return fmt::format("{}; the old directory is kept as {}", comparison_, kept);
  }

 private:
  Result<control::Started> serving() const {
    const auto started = serving_etcd(config_);
    return started ? Result<control::Started>(*started)
                   : fail("etcd no longer serves. See `etcd-agent status`");
  }

  Result<store::Member> check_lone_and_healthy() {
    client::Etcd etcd(TRY(serving()).endpoint);
    if (!TRY(etcd.alarms(upgrade_call_timeout)).empty()) {
      return fail("etcd has an alarm. See `etcd-agent status`, and clear it first");
    }
    const auto members = TRY(etcd.members(upgrade_call_timeout));
    TRY(check_member_count(members.size()));
    const client::Status status = TRY(etcd.status(upgrade_call_timeout));
    return store::Member{.ids = {.member = status.member_id, .cluster = status.cluster_id},
                         .name = config_.etcd.name,
                         .peer_urls = members.front().peer_urls};
  }

  // On the backup itself, which proves that too.
  Result<> rehearse(const backup::Full& full, const store::Member& member) {
    report_("verifying the backup");
    const Staging copy = TRY(Staging::create(config_, location_.data_dir));
    backup::Repository repository(config_.backup.dir);
    TRY(backup::unpack(repository, full, store::db_file(copy.dir()), store::Durability::durable,
                       {.scratch_dir = copy.dir()}));
    TRY(store::start_new_cluster(copy.dir(), member, plan_.from));
    return run_steps_on(copy.dir());
  }

  Result<> run_steps_on(const Path& data_dir) {
    const KeyDigest expected =
        TRY(during("the copy is damaged", digest_keys(store::db_file(data_dir), &landmarks_)));
    for (const datadir::Binary& step : plan_.steps) {
      report_(fmt::format("running etcd {} on a copy", step.version.text()));
      const auto ran = [&]() -> Result<> {
        StandIn stand_in = TRY(StandIn::start(config_, step, data_dir));
        TRY(compare(stand_in.etcd(), expected));
        return stand_in.stop();
      }();
      if (!ran) {
        log::if_failed(hold_back(config_, location_.manifest->identity, plan_.to()));
        return fail("the rehearsal failed, and the data is as it was: {}", ran.error().message);
      }
    }
    return {};
  }

  Result<> compare(client::Etcd& etcd, const std::optional<KeyDigest>& before) {
    const auto after = before ? TRY(digest_keys(etcd, before->revision, landmarks_)) : std::nullopt;
    if (!after) {
      comparison_ = "a client compacted the history meanwhile, so the last comparison could not be made";
      return {};
    }
    TRY(during("the data differs", expect_same(*before, *after)));
    comparison_ =
        fmt::format("{} compared equal at revision {}", count_of(after->keys, "key"), after->revision);
    return {};
  }

  Result<> record_earlier(Version version) {
    return datadir::update_upgrade_history(
        config_.data.base_dir, location_.manifest->identity, [&](datadir::UpgradeHistory& history) {
          history.held_back.reset();
          if (version != plan_.to() && !contains(history.earlier, version)) {
            history.earlier.push_back(version);
          }
        });
  }

  // All that can be done while etcd serves comes before or after, so the outage is that of a restart.
  Result<> switch_to(const datadir::Binary& step) {
    const control::Started old = TRY(serving());
    report_("reading the keys for the comparison");
    client::Etcd old_etcd(old.endpoint);
    const auto before = TRY(digest_keys(old_etcd, 0, landmarks_));
    // Each series that is left gets its own backup to roll back to.
    const bool needs_full = switched_ && old.version.series() != step.version.series();
    const backup::Taken taken =
        needs_full ? TRY(back_up(config_, backup::TakeFull::always, upgrade_pin(old.version)))
                   : TRY(back_up(config_, backup::TakeFull::if_needed));
    TRY(record_earlier(old.version));

    report_(fmt::format("restarting as etcd {}", step.version.text()));
    TRY(operation_.take_etcd_down());
    TRY(datadir::update_manifest(config_.data.base_dir, [&](datadir::Manifest& manifest) {
      manifest.intent = {.kind = std::string(datadir::upgrade_intent),
                         .details = {{"from", plan_.from.text()}, {"to", step.version.text()}},
                         .began = wall_now()};
    }));
    switched_ = true;
    TRY(serve_again());

    report_("comparing the data");
    const control::Started started = TRY(serving());
    TRY(wait_until_settled(started, step.version));
    client::Etcd etcd(started.endpoint);
    if (const std::int64_t revision = TRY(etcd.ping(upgrade_call_timeout)); revision < taken.revision) {
      return fail("it came up at revision {}, and had been at {}", revision, taken.revision);
    }
    return compare(etcd, before);
  }

  // Gives up at the first crash, instead of waiting out the restart budget.
  Result<> serve_again() {
    const Instant deadline = now() + time_to_serve_again;
    const auto deaths = [&] {
      auto restarts = operation_.runtime().read().launch.restarts;
      restarts.erase(std::string(policy::name_of(policy::Cause::planned)));
      return restarts;
    };
    const auto deaths_before = deaths();
    for (;;) {
      auto back = operation_.bring_etcd_back(1s);
      if (back || back.error().number != ETIME || now() > deadline) {
        return back;
      }
      if (deaths() != deaths_before) {
        return fail("it did not start ({})", operation_.runtime().read().launch.note);
      }
    }
  }

  Error put_back(Version failed, const Error& cause) {
    if (!switched_) {
      return {"the upgrade did not begin: " + cause.message};
    }
    report_("putting everything back");
    const auto undone = [&]() -> Result<> {
      const control::Records records = operation_.runtime().read();
      TRY(undo_upgrade(config_, operation_, plan_.from, plan_.to(), report_));
      // A refusal drops a goal that systemctl set. A real stop would have ended this process.
      if (records.launch.phase == policy::Phase::refused && records.goal.by == control::Asker::systemctl) {
        TRY(control::ask_for_start(operation_.runtime(), records.goal.by, now() + upgrade_call_timeout));
      }
      return operation_.bring_etcd_back();
    }();
    return {fmt::format("the upgrade to etcd {} failed: {}. {}", failed.text(), cause.message,
                        undone ? fmt::format("Everything is back at etcd {}", plan_.from.series_text())
                               : "Putting it back failed too: " + undone.error().message)};
  }

  const config::Config& config_;
  control::Operation& operation_;
  const UpgradePlan& plan_;
  const StageReport& report_;
  datadir::Location location_;
  bool switched_ = false;  // a new binary may have run on the live data
  Landmarks landmarks_;
  std::string comparison_;
};

}  // namespace

Result<std::string> upgrade(const config::Config& config, control::Operation& operation,
                            const UpgradePlan& plan, const StageReport& report) {
  if (config.cluster.has_several()) {
    return switch_member(config, operation, plan.from, plan.to(), report);
  }
  Upgrader upgrader(config, operation, plan, report, TRY(datadir::adopt(config)));
  const auto compared = plan.serving ? upgrader.in_place() : upgrader.on_a_copy();
  const std::string outcome = compared ? fmt::format("upgraded from etcd {} to {}; {}",
                                                     plan.from.series_text(), plan.to().text(), *compared)
                                       : compared.error().message;
  control::record_event(config.site, "upgrade", outcome);
  return compared ? Result<std::string>(outcome) : compared;
}

}  // namespace etcd_agent::operations
