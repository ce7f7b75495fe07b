#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/operations/recover.hpp"
#include "etcd_agent/operations/swap.hpp"
#include "etcd_agent/operations/upgrade.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

// A pinned chain grows with every write, beyond the limits of retention.
Result<> release_expired_pins(const config::Config& config) {
  backup::Repository repository(config.backup.dir);
  const auto chains = TRY(repository.chains());
  const auto pins = TRY(repository.pins());
  for (const backup::Pin& pin : pins) {
    const auto is_recent = [&](const backup::Chain& chain) {
      return chain.full.name == pin.full && wall_now() - chain.full.time < config.upgrade.keep_backup_for;
    };
    if (pin.label.starts_with(upgrade_pin_prefix) && std::ranges::none_of(chains, is_recent)) {
      TRY(repository.unpin(pin.label));
    }
  }
  return {};
}

// Takes the operation's lock only if a killed upgrade has left something to do.
Result<> tidy_after_a_kill(const config::Config& config) {
  const datadir::Location location = TRY(datadir::locate(config));
  const auto intent = location.manifest ? location.manifest->intent : std::nullopt;
  const bool unfinished =
      intent && intent->kind == datadir::upgrade_intent && !intent->details.contains("undo");
  const Path staged = side_prefix(config, location.data_dir).append(staging_suffix);
  if (!unfinished && !is_present(staged)) {
    return {};
  }
  auto operation = control::Operation::begin(config, "upgrade", {});
  if (!operation) {
    return {};  // it was not killed after all
  }
  TRY(recover_upgrade(config, *operation));
  // An unfinished swap still needs the directory.
  const auto manifest = TRY(datadir::read_manifest(config.data.base_dir));
  return manifest && !manifest->intent ? remove_tree(staged) : Result<>();
}

}  // namespace

Result<> settle_before_version_change(const config::Config& config, bool going_back) {
  TRY(datadir::check_volume(config.data));
  const auto manifest = TRY(datadir::read_manifest(config.data.base_dir));
  if (!manifest || !manifest->intent || (going_back && manifest->intent->kind == datadir::upgrade_intent)) {
    return {};
  }
  auto operation = TRY(control::Operation::begin(config, "recovery", 30s));
  TRY(settle_intent(config, operation));
  // Without a binary for the data etcd stays down, and the caller may be the cure.
  std::ignore = operation.bring_etcd_back();
  return {};
}

Result<> check_consent(const config::Config& config, Version target) {
  const auto manifest = TRY(datadir::read_manifest(config.data.base_dir));
  if (manifest &&
      TRY(datadir::read_upgrade_history(config.data.base_dir, manifest->identity)).held_back == target) {
    return fail(
        "An upgrade to {} has failed or been rolled back. To stay, point etcd.binary at the release "
        "that serves; to try again, run `etcd-agent upgrade`",
        target.text());
  }
  return config.upgrade.automatic ? Result<>() : fail("Run `etcd-agent upgrade`");
}

Result<UpgradeNews> tend_upgrades(const config::Config& config) {
  const auto serving = serving_etcd(config);
  if (!serving) {
    return UpgradeNews{};
  }
  log::if_failed(tidy_after_a_kill(config));
  log::if_failed(release_expired_pins(config));
  const datadir::Binary target = TRY(datadir::inspect_binary(config.etcd.binary, config.site.state_dir));
  if (target.version.series() == serving->version.series()) {
    return UpgradeNews{};
  }
  const std::string mismatch =
      fmt::format("etcd.binary is {}, but the data is etcd {}'s, so {} serves", target.version.text(),
                  serving->version.series_text(), serving->binary);
  if (target.version < serving->version) {
    return UpgradeNews{.notice = mismatch + ". Correct etcd.binary, or run `etcd-agent rollback`"};
  }
  const auto consent = check_consent(config, target.version);
  return UpgradeNews{
      .notice = fmt::format("{}. {}", mismatch, consent ? "It is to be upgraded" : consent.error().message),
      .consented = consent.has_value()};
}

}  // namespace etcd_agent::operations
