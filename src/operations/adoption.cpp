#include "adoption.hpp"

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/runtime.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/flags/flags.hpp"

namespace etcd_agent::operations {
namespace {

struct RunningEtcd {
  host::ProcessId process;
  Path data_dir;
};

// By its open database, since the unit's main process may be a wrapper and the settings may be anywhere.
std::optional<RunningEtcd> find_etcd_under(host::ProcessId main_process) {
  for (const host::ProcessId process : host::with_descendants(main_process)) {
    for (const Path& fd : list_directory(host::proc_dir(process.pid) / "fd").value_or(std::vector<Path>())) {
      std::error_code ignored;
      if (const Path file = read_symlink(fd, ignored); file.native().ends_with("/member/snap/db")) {
        return RunningEtcd{.process = process, .data_dir = file.parent_path().parent_path().parent_path()};
      }
    }
  }
  return std::nullopt;
}

Strings proc_list(host::ProcessId process, std::string_view name) {
  const std::string text = read_file(host::proc_dir(process.pid) / name).value_or("");
  const auto pieces = split(text, '\0');
  return {pieces.begin(), pieces.end() - 1};
}

Strings arguments_of(host::ProcessId process) {
  Strings arguments = proc_list(process, "cmdline");
  arguments.erase(arguments.begin(), arguments.begin() + (arguments.empty() ? 0 : 1));
  return arguments;
}

// As the one is that a distribution's package starts. In doubt, it is not.
bool is_untouched(const RunningEtcd& etcd) {
  Strings settings = arguments_of(etcd.process);
  for (const std::string& variable : proc_list(etcd.process, "environ")) {
    if (config::is_etcd_setting(variable)) {
      settings.push_back("--" + variable.substr(std::string_view("ETCD_").size()));
    }
  }
  if (flags::value_of(settings, "config-file")) {
    return false;
  }
  const std::string urls = flags::value_of(settings, "listen-client-urls").value_or("http://127.0.0.1:2379");
  client::Etcd server({.url = urls.substr(0, urls.find(','))});
  const auto members = server.members(5s);
  const auto users = server.users(5s);
  return server.ping(5s).value_or(0) == 1 && members && members->size() == 1 && users && users->empty();
}

Result<> adopt_process(const config::Config& config, const RunningEtcd& etcd) {
  const datadir::Location location = TRY(datadir::adopt(config));
  const Path program = host::proc_dir(etcd.process.pid) / "exe";
  // Through /proc, because a package upgrade may have replaced the file since.
  const datadir::Binary binary{.path = resolve(program), .version = TRY(datadir::ask_version(program))};
  TRY(datadir::note_served(config.site.state_dir, config.data.base_dir, binary));
  const datadir::Identity identity = location.manifest.value_or(datadir::Manifest{}).identity;

  control::Started started =
      control::describe_start(config, binary.path, binary.version, arguments_of(etcd.process));
  started.data_dir = location.data_dir;
  started.database = identity.uuid;
  started.generation = identity.generation;
  started.cluster_id =
      config.cluster.has_several() ? TRY(client::Etcd(started.endpoint).status(10s)).cluster_id : 0;
  started.adopted = true;
  TRY(control::Runtime(config.site).update([&](control::Records& records) {
    control::want_run(records, control::Asker::adoption);
    records.launch = {
        .process = etcd.process, .goal_serial = records.goal.serial, .started = started, .served = true};
    control::enter(records.launch, policy::Phase::serving, "etcd was adopted");
  }));
  return {};
}

}  // namespace

Result<std::optional<std::string>> take_over_running_etcd(const config::Config& config,
                                                          host::Systemd& systemd, bool dry_run) {
  const control::Runtime runtime(config.site);
  const std::string& unit = config.site.etcd_unit;
  if (runtime.read().alive) {
    return std::nullopt;
  }
  host::UnitState state = TRY(systemd.state(unit));
  const auto main_process = host::identify(state.main_pid);
  const auto etcd = main_process ? find_etcd_under(*main_process) : std::nullopt;
  if (!etcd || runtime.read().launch.process == etcd->process) {
    return std::nullopt;
  }
  const auto location = datadir::check_volume(config.data) ? datadir::locate(config) : fail("no volume");
  std::error_code ignored;
  if (location && equivalent(location->data_dir, etcd->data_dir, ignored)) {
    TRY(dry_run ? Result<>() : adopt_process(config, *etcd));
    return fmt::format("adopt the running etcd (pid {})", etcd->process.pid);
  }
  if (!is_untouched(*etcd)) {
    return fail(
        "{0} runs an etcd (pid {1}) on other data, {2}, so nothing was touched. To keep that data, make the "
        "configuration with `etcd-agent import`; otherwise run `systemctl stop {0}`. Then `etcd-agent "
        "install`",
        unit, etcd->process.pid, etcd->data_dir);
  }
  TRY(dry_run ? Result<>() : systemd.run(host::Systemd::Job::stop, unit));
  return fmt::format("stop the etcd on {}, which nobody has written to", etcd->data_dir);
}

}  // namespace etcd_agent::operations
