#include "etcd_agent/operations/defrag.hpp"

#include "etcd_agent/cluster/changes.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/operation.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/operations/backup.hpp"

namespace etcd_agent::operations {
namespace {

class Defragmenter {
 public:
  Defragmenter(const config::Config& config, const control::Started& started)
      : config_(config), started_(started), etcd_(started.endpoint) {}

  Result<> look(bool keep_nospace) {
    TRY(measure());
    const auto raised = TRY(etcd_.alarms(patience));
    for (const client::Alarm& alarm : raised) {
      if (alarm.type == client::Alarm::Type::corrupt) {
        return fail("etcd has raised CORRUPT, so its data is left as it is. Run `etcd-agent verify`");
      }
      // Another member's alarm is about that member's file.
      if (alarm.type == client::Alarm::Type::no_space &&
          (alarm.member_id == status_.member_id || TRY(etcd_.members(patience)).size() == 1)) {
        alarms_.push_back(alarm);
      }
    }
    if (keep_nospace && !alarms_.empty()) {
      return fail("etcd has raised NOSPACE, and space.clear_nospace is off. Run `etcd-agent defrag`");
    }
    result_ = {.size_before = usage_.size, .had_alarm = !alarms_.empty()};
    return {};
  }

  Result<Defragged> preview() {
    if (alarms_.empty()) {
      TRY(policy::check_room_to_defragment(usage_));
    }
    result_.size_after = usage_.in_use;
    result_.revision = status_.revision;
    result_.summary =
        alarms_.empty()
            ? fmt::format("would defragment the database from {} to about {}", format_size(usage_.size),
                          format_size(usage_.in_use))
            : fmt::format(
                  "would back up the history, compact it to revision {}, defragment and clear NOSPACE",
                  status_.revision);
    return result_;
  }

  Result<Defragged> run(control::Operation& operation, bool without_backup) {
    if (alarms_.empty()) {
      TRY(shrink(operation));
      return finish("defragmented the database");
    }
    if (!usage_.fills(policy::roomy_percent)) {
      TRY(disarm());
      return finish("cleared NOSPACE, since the database has room again");
    }
    const std::int64_t revision = without_backup ? status_.revision : TRY(secure_history());
    TRY(compact(revision));
    TRY(shrink(operation));
    if (usage_.fills(policy::full_percent)) {
      result_.still_full = true;
      return finish(
          fmt::format("live data alone fills {} of the quota of {}, so NOSPACE stays. Delete keys, or raise "
                      "quota-backend-bytes in [etcd.flags] and restart etcd",
                      format_size(usage_.size), format_size(*usage_.quota)));
    }
    TRY(disarm());
    return finish(fmt::format("cleared NOSPACE: compacted to revision {} and defragmented", revision));
  }

 private:
  static constexpr Duration patience = 30s;
  static constexpr Duration long_patience = 30min;

  Result<> measure() {
    status_ = TRY(etcd_.status(patience));
    usage_ = space_usage(status_, started_);
    usage_.disk = TRY(disk_space(started_.data_dir));
    return {};
  }

  // The revision up to which the history may go.
  Result<std::int64_t> secure_history() {
    if (!config_.backup.enabled) {
      return status_.revision;
    }
    const auto taken = back_up(config_, backup::TakeFull::if_needed);
    if (!taken) {
      return fail(
          "NOSPACE stays, because the history that must be compacted is not backed up: {}. Mend that, or run "
          "`etcd-agent defrag --without-backup`",
          taken.error().message);
    }
    return taken->revision;
  }

  Result<> compact(std::int64_t revision) {
    const auto compacted = etcd_.compact(revision, long_patience);
    if (!compacted && compacted.error().kind != client::Failure::compacted) {
      return fail("cannot compact to revision {}: {}", revision, compacted.error().message);
    }
    return measure();
  }

  Result<> shrink(control::Operation& operation) {
    TRY(policy::check_room_to_defragment(usage_));
    TRY(operation.expect_pause(true));
    TRY(etcd_.defragment(long_patience));
    TRY(measure());
    return operation.expect_pause(false);
  }

  Result<> disarm() {
    for (const client::Alarm& alarm : alarms_) {
      TRY(etcd_.disarm(alarm, patience));
    }
    return {};
  }

  Defragged finish(std::string summary) {
    result_.size_after = usage_.size;
    result_.revision = status_.revision;
    if (!result_.still_full && result_.size_after != result_.size_before) {
      summary += fmt::format(" from {} to {}", format_size(result_.size_before), format_size(usage_.size));
    }
    result_.summary = std::move(summary);
    control::record_event(config_.site, "space", result_.summary);
    return result_;
  }

  const config::Config& config_;
  const control::Started& started_;
  client::Etcd etcd_;
  client::Status status_;
  policy::SpaceUsage usage_;
  std::vector<client::Alarm> alarms_;  // NOSPACE, and ours to disarm
  Defragged result_;
};

}  // namespace

policy::SpaceUsage space_usage(const client::Status& status, const control::Started& started) {
  return {.size = static_cast<std::uint64_t>(status.db_size),
          .in_use = static_cast<std::uint64_t>(status.db_size_in_use),
          .quota = policy::effective_quota(flags::value_of(started.flags, "quota-backend-bytes"))};
}

Result<Defragged> defragment(const config::Config& config, const DefragRequest& request) {
  std::optional<control::Operation> operation;
  if (!request.dry_run) {
    operation.emplace(TRY(control::Operation::begin(config, "defragmentation", 30s)));
  }
  const control::Records records = control::Runtime(config.site).read();
  if (!records.serving() || !records.launch.started) {
    return fail("etcd is not serving on this host. Run this on the active controller");
  }
  Defragmenter defragmenter(config, *records.launch.started);
  TRY(defragmenter.look(request.keep_nospace));
  if (!operation) {
    return defragmenter.preview();
  }
  const cluster::Turn turn = TRY(during("cannot defragment", cluster::Turn::take(config, 1min)));
  return defragmenter.run(*operation, request.without_backup);
}

}  // namespace etcd_agent::operations
