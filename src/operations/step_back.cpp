#include "step_back.hpp"

#include "etcd_agent/backup/merge.hpp"
#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/backup/unpack.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/operations/restore.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/operations/verify.hpp"
#include "etcd_agent/store/bolt_writer.hpp"
#include "etcd_agent/store/database.hpp"
#include "etcd_agent/store/paths.hpp"
#include "etcd_agent/store/v2_keys.hpp"
#include "present_copy.hpp"
#include "stand_in.hpp"
#include "stream_with_tail.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

class Rebuilder {
 public:
  Rebuilder(const config::Config& config, const datadir::Location& location, const StepBack& request,
            const Path& staged, const StageReport& report)
      : config_(config),
        location_(location),
        request_(request),
        staged_(staged),
        report_(report),
        repository_(config.backup.dir),
        member_(new_member(config)) {}

  Result<SteppedBack> run() {
    report_("reading the last writes");
    const auto present = copy_present(config_, location_.data_dir, present_dir(), request_.binary, member_);
    // A full disk or an I/O error says nothing about the data, and is no reason to settle for less.
    if (!present && store::is_hosts_fault(present.error())) {
      return std::unexpected(present.error());
    }
    TRY(check_member_count(present ? present->members : 1));
    const auto chain = chain_before_upgrade(config_, location_.manifest->identity, request_.binary.version);
    report_("merging the changes");
    TRY(present ? rebuild_whole(*present, chain) : rebuild_from_backup_alone(chain, present.error()));

    if (!request_.accept_loss) {
      TRY(refuse_losses(losses_));
    }
    // A failed upgrade is undone even at the price of the v2 store, which stays in the kept directory.
    std::ranges::copy(foreseen_losses(location_.data_dir), std::back_inserter(losses_));
    for (const std::string& loss : losses_) {
      result_.notes.push_back("not carried over: " + loss);
    }
    TRY(remove_tree(present_dir()));
    TRY(store::start_new_cluster(staged_, member_, request_.binary.version));
    report_(fmt::format("trying etcd {} on the result", request_.binary.version.text()));
    StandIn stand_in = TRY(StandIn::start(config_, request_.binary, staged_));
    TRY(stand_in.stop());
    return result_;
  }

 private:
  [[nodiscard]] Path present_dir() const { return staged_ / "present"; }
  [[nodiscard]] backup::Workshop workshop() const { return {.scratch_dir = staged_}; }

  Result<> rebuild_whole(const Present& present, const std::optional<backup::Chain>& chain) {
    const auto merged =
        chain ? merge_up_to(present, *chain) : fail("this host has no backup from before the upgrade");
    if (merged) {
      return {};
    }
    TRY(during(
        fmt::format("there is no merging ({}), and the present data will not do", merged.error().message),
        check_can_be_relabelled(present.db)));
    result_ = {.revision = present.digest.revision,
               .source = fmt::format("the present data ({})", merged.error().message)};
    if (present.corrupt_alarm) {
      losses_.emplace_back("the CORRUPT alarm, though the data that raised it would be kept");
    }
    return rename_durably(store::db_file(present_dir()), store::db_file(staged_));
  }

  Result<> merge_up_to(const Present& present, const backup::Chain& chain) {
    StreamWithTail source(repository_, present.db);
    backup::Plan plan = TRY(backup::survey(source, chain, {}, workshop()));
    if (plan.revision < present.digest.revision) {
      if (plan.revision < present.compacted) {
        return fail("the change stream breaks off at revision {}", plan.revision);
      }
      const auto longer = StreamWithTail::extend(chain, plan.revision, present.digest.revision);
      plan = TRY(backup::survey(source, longer, {}, workshop()));
      if (!plan.obstacle.empty()) {
        return fail("{}", plan.obstacle);
      }
    }
    TRY(merge_plan(source, plan, std::nullopt));

    const auto same = expect_same(TRY(digest_keys(store::db_file(staged_))), present.digest);
    // A watch reports neither users and roles nor leases.
    auto db = TRY(store::BoltWriter::amend(store::db_file(staged_), store::Durability::durable));
    for (const auto& [name, header] : present.db.buckets()) {
      if (name.starts_with("auth") || (same && name == store::bucket::lease)) {
        TRY(db.put_bucket(name, TRY(present.db.read_all(name))));
      }
    }
    TRY(db.finish());
    if (!same) {
      const std::string difference =
          fmt::format("whatever the present data has that the backups do not: {}", same.error().message);
      (request_.upgrade_failed ? result_.notes : losses_).push_back(difference);
    }
    return {};
  }

  Result<> rebuild_from_backup_alone(const std::optional<backup::Chain>& chain, const Error& cause) {
    if (!chain) {
      return fail(
          "the present data cannot be read ({}), and this host has no backup from before the upgrade. Run "
          "`etcd-agent repair`, or roll back on the controller that upgraded",
          cause.message);
    }
    const backup::Plan plan = TRY(backup::survey(repository_, *chain, {}, workshop()));
    const std::int64_t known = std::max(plan.revision, location_.manifest->backed_up_revision);
    losses_.push_back(
        fmt::format("any write after revision {} of {}{}, and changes to users and roles since {}, because "
                    "the present data cannot be read ({})",
                    plan.revision, format_time(plan.time),
                    known > plan.revision ? fmt::format(" (there was a revision {})", known) : "",
                    format_time(chain->full.time), cause.message));
    TRY(remove_tree(present_dir()));
    // Clients may have seen the revisions that are lost.
    return request_.accept_loss ? merge_plan(repository_, plan, known + revision_bump) : Result<>();
  }

  Result<> merge_plan(backup::Source& source, const backup::Plan& plan,
                      std::optional<std::int64_t> resume_at) {
    TRY(backup::require_space(staged_, plan.db_bytes() + plan.scratch_bytes(), 0, "merge"));
    const auto merged = TRY(backup::merge(source, plan, store::db_file(staged_), resume_at, workshop()));
    result_.revision = merged.revision;
    result_.source = fmt::format("the backup at revision {} and the changes since", plan.chain.full.revision);
    return {};
  }

  const config::Config& config_;
  const datadir::Location& location_;
  const StepBack& request_;
  const Path& staged_;
  const StageReport& report_;
  backup::Repository repository_;
  store::Member member_;
  Strings losses_;
  SteppedBack result_;
};

}  // namespace

Result<SteppedBack> step_back(const config::Config& config, const StepBack& request,
                              const StageReport& report) {
  const datadir::Location location = TRY(datadir::adopt(config));
  Staging staging = TRY(Staging::create(config, location.data_dir));
  SteppedBack result = TRY(Rebuilder(config, location, request, staging.dir(), report).run());
  // A new generation, so that no later restore builds on a snapshot of the newer etcd.
  backup::Repository repository(config.backup.dir);
  datadir::Identity identity = location.manifest->identity;
  ++identity.generation;
  identity = next_identity(config, location, repository, {}).value_or(identity);
  result.kept =
      TRY(swap_in(config, location.data_dir, std::move(staging), {identity, request.binary.version}));
  forget_verification(config.site);
  log::if_failed(datadir::write_version_file(location.data_dir, request.binary.version));
  log::if_failed(repository.unpin(upgrade_pin(request.binary.version)));
  return result;
}

std::optional<backup::Chain> chain_before_upgrade(const config::Config& config,
                                                  const datadir::Identity& identity, Version series) {
  backup::Repository repository(config.backup.dir);
  const auto pins = repository.pins().value_or(std::vector<backup::Pin>());
  const auto pin = std::ranges::find(pins, upgrade_pin(series), &backup::Pin::label);
  for (const backup::Chain& chain : repository.chains().value_or(std::vector<backup::Chain>())) {
    if (pin != pins.end() && chain.full.name == pin->full && !chain.abandoned &&
        chain.identity == backup::Identity{identity.uuid, identity.generation}) {
      return chain;
    }
  }
  return std::nullopt;
}

Strings foreseen_losses(const Path& data_dir) {
  const auto v2_keys = store::find_v2_keys(data_dir);
  if (!v2_keys) {
    return {"anything in the v2 store: " + v2_keys.error().message};
  }
  return v2_keys->empty() ? Strings() : Strings{describe_v2_keys(*v2_keys)};
}

Result<> refuse_losses(const Strings& losses) {
  if (!losses.empty()) {
    return fail(
        "nothing was changed, because this would be lost: {}. To go on all the same, run `etcd-agent "
        "rollback --accept-loss`",
        join(losses, "; "));
  }
  return {};
}

}  // namespace etcd_agent::operations
