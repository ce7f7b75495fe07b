#include "etcd_agent/operations/install.hpp"

#include "adoption.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/runtime.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/operations/check.hpp"
#include "etcd_agent/operations/trust.hpp"
#include "installer.hpp"

namespace etcd_agent::operations {
namespace {

constexpr Duration time_for_systemd = 60s;

HostFile was_enabled_mark(const config::Site& site) {
  return {.path = site.state_dir / "replaced/was-enabled"};
}

Result<> put_unit_in_our_hands(const config::Config& config, host::Systemd& systemd, Installer& installer) {
  const config::Site& site = config.site;
  const std::string& unit = site.etcd_unit;
  // systemd makes a unit from any init script, ours included, and that one would call itself.
  const std::string fragment = TRY(systemd.unit_property(unit, "FragmentPath"));
  const bool has_unit =
      !fragment.empty() && !fragment.starts_with("/run/systemd/generator") && is_present(fragment);
  const bool init_script_changes = !is_current(init_script(site));
  if (init_script_changes) {
    TRY(installer.divert(site.init_script, true));
    TRY(installer.replace(init_script(site)));
  }
  const std::size_t earlier_changes = installer.changes().size();
  if (!has_unit) {
    TRY(installer.write(base_unit(site)));
  }
  TRY(installer.replace(override_file(config)));
  if (const Path plain = plain_drop_in_path(site); is_present(plain)) {
    TRY(installer.apply(fmt::format("remove {}", plain), [&] { return remove_file(plain); }));
  }
  if (TRY(systemd.is_enabled(unit))) {
    TRY(installer.write(was_enabled_mark(site)));
    TRY(installer.apply(fmt::format("disable {} at boot", unit),
                        [&] { return systemd.set_enabled(unit, false); }));
  }
  if (installer.changes().size() > earlier_changes || TRY(systemd.needs_reload(unit))) {
    TRY(installer.apply("reload systemd", [&] { return systemd.reload(); }));
  }
  return {};
}

// Whether the files that come back would serve the same data by themselves.
bool old_files_name(const Path& data_dir, const Path& kept_override) {
  for (const Path& file : {kept_override, Path("/etc/default/etcd"), Path("/etc/etcd/etcd.conf")}) {
    const std::string text = read_file(file).value_or("");
    for (const std::string_view line : lines(text)) {
      const std::string spaced =
          replace_all(replace_all(replace_all(std::string(line), "=", " "), "\"", " "), "'", " ");
      const auto names_it = [&](std::string_view word) {
        return word.starts_with('/') && resolve(word) == resolve(data_dir);
      };
      if (!trim(line).starts_with('#') && std::ranges::any_of(words(spaced), names_it)) {
        return true;
      }
    }
  }
  return false;
}

// Without it, the stock unit would serve another, empty database.
Result<> keep_data_served(const config::Config& config, Installer& installer) {
  const datadir::HostMemory memory = TRY(datadir::read_memory(config.site.state_dir));
  const auto location = datadir::check_volume(config.data) ? datadir::locate(config) : fail("no volume");
  const Path last_known = memory.data_dir.empty() ? config.data_dir() : memory.data_dir;
  const Path data_dir = location ? location->data_dir : last_known;
  const bool never_had_data = location && !memory.database && !datadir::holds_data(data_dir);
  const HostFile base = base_unit(config.site);
  if (never_had_data ||
      (!is_ours(base.path) && old_files_name(data_dir, installer.kept_copy(override_file(config).path)))) {
    return installer.put_back(base);
  }
  // etcd's own package may be gone already; the drop-in is then for the day that it is back.
  const datadir::Binary binary =
      datadir::choose_binary(config, memory.data_version)
          .value_or(datadir::Binary{config.etcd.binary, memory.data_version.value_or(Version{3, 5, 0})});
  Strings command = TRY(flags::render(config, {.version = binary.version, .data_dir = data_dir}));
  command.insert(command.begin(), binary.path);
  return installer.write(plain_drop_in(config, data_dir, command));
}

}  // namespace

Result<Strings> install(const config::Config& config, bool dry_run) {
  TRY(check_configuration(config));
  const control::Runtime runtime(config.site);
  Installer installer(config.site, dry_run);
  Fd lock;
  if (!dry_run) {
    TRY(runtime.create());
    lock = TRY(lock_file(runtime.path("install.lock"), now() + time_for_systemd));
  }
  if (config.site.under_systemd()) {
    TRY(during(config.where("service.user"), datadir::etcd_account(config)));
    host::Systemd systemd = TRY(host::Systemd::connect(now() + time_for_systemd));
    if (const auto taken = TRY(take_over_running_etcd(config, systemd, dry_run))) {
      TRY(installer.apply(*taken, [] { return Result<>(); }));
    }
    TRY(put_unit_in_our_hands(config, systemd, installer));
  }
  // Last, so that an accepted configuration means that the host files are in place.
  if (!dry_run) {
    TRY(config::accept(config));
    TRY(take_up_credentials(config));
    for (const std::string& change : installer.changes()) {
      control::record_event(config.site, "install", change);
    }
  }
  return installer.changes();
}

Result<Strings> uninstall(const config::Site& site, bool dry_run) {
  const HostFile script = init_script(site);
  const HostFile drop_in = override_file({.site = site});
  if (!site.under_systemd() || (!is_ours(script.path) && !is_ours(drop_in.path))) {
    return Strings();
  }
  const config::Config config = TRY(config::load_accepted(site.state_dir));
  host::Systemd systemd = TRY(host::Systemd::connect(now() + time_for_systemd));
  Installer installer(site, dry_run);
  if (!TRY(systemd.state(site.agent_unit)).is_down()) {
    TRY(installer.apply("stop " + site.agent_unit,
                        [&] { return systemd.run(host::Systemd::Job::stop, site.agent_unit); }));
  }
  if (TRY(systemd.is_enabled(site.agent_unit))) {
    TRY(installer.apply("disable " + site.agent_unit,
                        [&] { return systemd.set_enabled(site.agent_unit, false); }));
  }
  TRY(keep_data_served(config, installer));
  TRY(installer.divert(script.path, false));
  TRY(installer.put_back(script));
  TRY(installer.put_back(drop_in));
  if (const Path mark = was_enabled_mark(site).path; is_present(mark)) {
    TRY(installer.apply(fmt::format("enable {} at boot, as it was", site.etcd_unit), [&] {
      const auto enabled = systemd.set_enabled(site.etcd_unit, true);
      return enabled || enabled.error().number == ENOENT ? remove_file(mark) : enabled;
    }));
  }
  TRY(installer.apply("reload systemd", [&] { return systemd.reload(); }));
  TRY(installer.apply("forget the accepted configuration and the goal", [&]() -> Result<> {
    TRY(config::forget_accepted(site.state_dir));
    return remove_tree(site.runtime_dir);
  }));
  return installer.changes();
}

std::vector<Path> stale_host_files(const config::Config& config) {
  std::vector<Path> stale;
  for (const HostFile& file : {override_file(config), init_script(config.site)}) {
    if (config.site.under_systemd() && !is_current(file)) {
      stale.push_back(file.path);
    }
  }
  return stale;
}

}  // namespace etcd_agent::operations
