#include "upgrade_intent.hpp"

#include <thread>

#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "stand_in.hpp"
#include "step_back.hpp"
#include "versioning.hpp"

namespace etcd_agent::operations {
namespace {

Result<> finish_upgrade(const config::Config& config, control::Operation& operation, const Path& data_dir,
                        Version to) {
  if (const auto started = serving_etcd(config)) {
    TRY(wait_until_settled(*started, to));
    return end_upgrade_intent(config, started->version);
  }
  TRY(operation.take_etcd_down());
  const datadir::Binary binary = TRY(datadir::choose_binary(config, to));
  if (const auto found = TRY(datadir::check_soundness(data_dir));
      found.verdict != datadir::Soundness::Verdict::sound) {
    return fail("the data is not sound: {}", found.problem);
  }
  StandIn stand_in = TRY(StandIn::start(config, binary, data_dir));
  TRY(stand_in.stop());
  return end_upgrade_intent(config, binary.version);
}

}  // namespace

Result<> end_upgrade_intent(const config::Config& config, Version version) {
  TRY(datadir::update_manifest(config.data.base_dir, [&](datadir::Manifest& manifest) {
    manifest.intent.reset();
    manifest.etcd_version = version;
  }));
  return {};
}

Result<> wait_until_settled(const control::Started& started, Version version) {
  client::Etcd etcd(started.endpoint);
  const Instant deadline = now() + 2min;
  for (;;) {
    auto settled = check_settled(etcd, started.data_dir, version);
    if (settled || settled.error().number != EAGAIN || now() > deadline) {
      return settled;
    }
    std::this_thread::sleep_for(50ms);
  }
}

// The intent says so first, so that whoever finds it after a crash does not finish the upgrade instead.
Result<> undo_upgrade(const config::Config& config, control::Operation& operation, Version from, Version to,
                      const StageReport& report) {
  const datadir::Manifest manifest =
      TRY(datadir::update_manifest(config.data.base_dir, [](datadir::Manifest& current) {
        if (current.intent) {
          current.intent->details["undo"] = "yes";
        }
      }));
  TRY(hold_back(config, manifest.identity, to));
  TRY(operation.take_etcd_down());
  const datadir::Binary old = TRY(datadir::choose_binary(config, from));
  const Path data_dir = TRY(datadir::locate(config)).data_dir;
  // The new etcd may have died before it changed anything. If its version is in the WAL, the old one refuses.
  if (datadir::read_cluster_version(data_dir).value_or(Version{}).series() == from.series()) {
    if (auto stand_in = StandIn::start(config, old, data_dir); stand_in && stand_in->stop()) {
      return end_upgrade_intent(config, old.version);
    }
  }
  const SteppedBack stepped = TRY(step_back(config, {.binary = old, .upgrade_failed = true}, report));
  for (const std::string& note : stepped.notes) {
    control::record_event(config.site, "upgrade", note);
  }
  return {};
}

Result<> recover_upgrade(const config::Config& config, control::Operation& operation) {
  const datadir::Location location = TRY(datadir::locate(config));
  auto intent = location.manifest ? location.manifest->intent : std::nullopt;
  if (!intent || intent->kind != datadir::upgrade_intent) {
    return {};
  }
  const Version from = TRY(parse_version(intent->details["from"]));
  const Version to = TRY(parse_version(intent->details["to"]));
  const auto finished = intent->details.contains("undo")
                            ? fail("it had failed")
                            : finish_upgrade(config, operation, location.data_dir, to);
  if (!finished) {
    TRY(during(fmt::format("an interrupted upgrade to etcd {} cannot be finished ({}), nor undone", to.text(),
                           finished.error().message),
               undo_upgrade(config, operation, from, to, [](std::string_view) {})));
  }
  control::record_event(config.site, "upgrade",
                        finished ? fmt::format("finished an interrupted upgrade to etcd {}", to.text())
                                 : fmt::format("undid an interrupted upgrade to etcd {}: {}", to.text(),
                                               finished.error().message));
  return {};
}

}  // namespace etcd_agent::operations
