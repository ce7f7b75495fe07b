#include "etcd_agent/operations/check.hpp"

#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/config/instance.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/datadir/quota.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/offsite/source.hpp"

namespace etcd_agent::operations {
namespace {

datadir::HostMemory memory_of(const config::Config& config) {
  return datadir::read_memory(config.site.state_dir).value_or(datadir::HostMemory{});
}

// The one that a start would choose or, if a start would refuse, the configured one.
Result<datadir::Binary> likely_binary(const config::Config& config, std::optional<Version> data_version) {
  auto chosen = datadir::choose_binary(config, data_version);
  return chosen ? chosen : datadir::inspect_binary(config.etcd.binary, config.site.state_dir);
}

}  // namespace

Result<Checked> check_configuration(const config::Config& config) {
  TRY(config::check_against_other_instances(config));
  Checked checked{.binary = TRY(during(config.where("etcd.binary"),
                                       likely_binary(config, memory_of(config).data_version)))};
  const Strings flags =
      TRY(flags::render(config, {.version = checked.binary.version, .data_dir = config.data_dir()}));
  TRY(datadir::check_flags(config, checked.binary, flags));
  if (!config.agent.group.empty()) {
    TRY(during(config.where("agent.group"), host::find_group(config.agent.group)));
  }
  if (const auto configured = datadir::inspect_binary(config.etcd.binary, config.site.state_dir);
      !configured) {
    checked.warnings.push_back(fmt::format("{}: {}. Starts use {} instead", config.where("etcd.binary"),
                                           configured.error().message, checked.binary.path));
  }
  if (const auto account = datadir::etcd_account(config); !account) {
    checked.warnings.push_back(account.error().message);
  }
  // Only a warning, since etcd must not depend on the remote.
  if (const auto remote = offsite::check_setup(config); !remote) {
    checked.warnings.push_back(fmt::format("{}: {}", config.where("backup.remote"), remote.error().message));
  }
  // Without its directory, a first start makes them or refuses; neither is the configuration's fault.
  const bool unmade = is_within(config.tls.client.cert_file, config.tls.dir) && !is_present(config.tls.dir);
  const certs::Survey found = unmade ? certs::Survey() : certs::survey(config);
  for (const certs::Problem& problem : found.problems) {
    checked.warnings.push_back(problem.text);
  }
  return checked;
}

Result<Strings> next_flags(const config::Config& config) {
  const datadir::HostMemory memory = memory_of(config);
  flags::Circumstances circumstances{.data_dir =
                                         memory.data_dir.empty() ? config.data_dir() : memory.data_dir};
  std::optional<Version> data_version = memory.data_version;
  if (const auto location =
          datadir::check_volume(config.data) ? datadir::locate(config) : fail("no volume")) {
    const auto& manifest = location->manifest;
    circumstances.data_dir = location->data_dir;
    circumstances.first_start =
        !datadir::holds_data(location->data_dir) && (manifest ? !manifest->created : !memory.database);
    circumstances.default_quota = datadir::default_quota(config, location->data_dir);
    if (const auto found = datadir::data_version(*location).value_or(std::nullopt); found || manifest) {
      data_version = found;
    }
  }
  circumstances.version = TRY(likely_binary(config, data_version)).version;
  return flags::render(config, circumstances);
}

}  // namespace etcd_agent::operations
