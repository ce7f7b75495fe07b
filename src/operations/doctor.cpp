// To add a check, write a function like these and name it in doctor_checks. None may touch the volume.
#include "etcd_agent/operations/doctor.hpp"

#include <array>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/control/status.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/host/child.hpp"
#include "etcd_agent/host/drbd.hpp"
#include "etcd_agent/host/mounts.hpp"
#include "etcd_agent/host/systemd.hpp"
#include "etcd_agent/operations/check.hpp"
#include "etcd_agent/operations/install.hpp"

namespace etcd_agent::operations {
namespace {

// An error is a problem, and no findings means that the check does not apply to this host.
using Findings = Result<std::vector<Finding>>;

constexpr Duration time_for_a_check = 10s;

template <class... Args>
Findings found(Grade grade, fmt::format_string<Args...> format, Args&&... args) {
  return std::vector<Finding>{{.grade = grade, .text = fmt::format(format, std::forward<Args>(args)...)}};
}

Findings examine_configuration(const config::Config& config) {
  TRY(check_configuration(config));
  const auto accepted = TRY(config::load_accepted(config.site.state_dir));
  const auto same = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.text == other.second.text &&
           one.second.items == other.second.items;
  };
  if (!std::ranges::equal(config.settings, accepted.settings, same)) {
    return fail("{} has changed, and a start would still use the old settings. Run `etcd-agent reload`",
                config.file);
  }
  return found(Grade::ok, "{} is valid and in force", config.file);
}

Findings examine_binary(const config::Config& config) {
  const auto memory = TRY(datadir::read_memory(config.site.state_dir));
  const auto binary = TRY(datadir::choose_binary(config, memory.data_version));
  if (!memory.data_version) {
    return found(Grade::warning,
                 "{} is etcd {}, but this host has never served the data. Compare fingerprints", binary.path,
                 binary.version.text());
  }
  return found(Grade::ok, "{} is etcd {}, and the data last seen here was {}'s", binary.path,
               binary.version.text(), memory.data_version->series_text());
}

Findings examine_account(const config::Config& config) {
  if (!TRY(datadir::etcd_account(config))) {
    return {};
  }
  return found(Grade::ok, "etcd runs as {}", config.service.user);
}

Findings examine_host_files(const config::Config& config) {
  const config::Site& site = config.site;
  if (site.runner != config::Runner::systemd) {
    return {};
  }
  if (const auto stale = stale_host_files(config); !stale.empty()) {
    return fail("{} is missing or not the agent's. Run `etcd-agent install`", stale.front());
  }
  auto systemd = TRY(host::Systemd::connect(now() + time_for_a_check));
  if (TRY(systemd.unit_property(site.etcd_unit, "LoadState")) == "masked") {
    return fail("{0} is masked. Run `systemctl unmask {0}`", site.etcd_unit);
  }
  if (TRY(systemd.is_enabled(site.etcd_unit))) {
    return fail("{} is enabled, so a boot would start it unasked. Run `etcd-agent install`", site.etcd_unit);
  }
  if (TRY(systemd.needs_reload(site.etcd_unit))) {
    return found(Grade::warning, "{} has changed on disk. Run `systemctl daemon-reload`", site.etcd_unit);
  }
  return found(Grade::ok, "{} and the override of {} are current", site.init_script, site.etcd_unit);
}

Findings examine_daemon(const config::Config& config) {
  const auto report = control::ask_daemon(config.site, {{"verb", "status"}}, now() + time_for_a_check);
  if (!report && config.site.runner == config::Runner::process) {
    return fail("the daemon does not answer, and only it can start etcd. Run `etcd-agent run`");
  }
  if (!report) {
    return found(Grade::warning, "the daemon does not answer. Run `systemctl enable --now {}`",
                 config.site.agent_unit);
  }
  if (report->value("paused", false)) {
    return found(Grade::warning, "the agent is paused, so it would restart nothing. Run `etcd-agent resume`");
  }
  const policy::Status status = control::status_in(*report);
  const bool unwell = status.state == policy::State::failed || status.state == policy::State::degraded;
  return found(unwell ? Grade::warning : Grade::ok, "{}: {}", policy::name_of(status.state), status.reason);
}

Findings examine_certificates(const config::Config& config) {
  const certs::Survey survey = certs::survey(config);
  std::vector<Finding> findings;
  for (const auto& problem : survey.problems) {
    const Grade grade = problem.severity == certs::Severity::warning ? Grade::warning : Grade::problem;
    findings.push_back({.grade = grade, .text = problem.text});
  }
  if (!findings.empty() || survey.entries.empty()) {
    return findings;
  }
  const auto first = std::ranges::min_element(survey.entries, {}, &certs::Entry::expires);
  return found(Grade::ok, "all are valid; {} expires first, at {}", first->file, format_time(first->expires));
}

Findings examine_password(const config::Config& config) {
  if (config.auth.password_file.empty()) {
    return {};
  }
  if (const auto password = read_file(config.auth.password_file); !password) {
    return found(Grade::warning, "{}. Probes and backups need it", password.error().message);
  }
  return found(Grade::ok, "{} can be read", config.auth.password_file);
}

Findings examine_mount_point(const config::Config& config) {
  const Path& base_dir = config.data.base_dir;
  if (config.data.volume == config::Volume::none) {
    return {};
  }
  if (const auto mount = TRY(host::find_mount(base_dir))) {
    TRY(datadir::check_volume(config.data));
    return found(Grade::ok, "{} is mounted from {}", base_dir, mount->source);
  }
  if (!is_present(base_dir)) {
    return found(Grade::warning, "{} does not exist, and not every HA manager makes it. Create it", base_dir);
  }
  if (const auto strays = TRY(list_directory(base_dir)); !strays.empty()) {
    return found(Grade::warning, "{} lies under the unmounted {}, where the volume will hide it",
                 strays.front(), base_dir);
  }
  return found(Grade::ok, "{} is empty, ready for the volume", base_dir);
}

Findings examine_drbd(const config::Config& config) {
  if (config.data.volume != config::Volume::drbd) {
    return {};
  }
  if (!host::is_drbd_loaded()) {
    return fail("the DRBD module is not loaded. Have the HA manager start DRBD");
  }
  const auto text = TRY(host::output_of({.arguments = host::drbd_state_command()}, time_for_a_check));
  const auto devices = TRY(host::parse_drbd_state(text));
  const auto device = TRY(host::drbd_device_for(devices, config.data.base_dir, config.data.drbd_resource));
  if (const auto obstacle = device.obstacle_to_taking_over()) {
    return fail("{}. {}", device.summary(), *obstacle);
  }
  return found(device.is_redundant() && !device.suspended ? Grade::ok : Grade::warning, "{}",
               device.summary());
}

struct DoctorCheck {
  std::string_view name;
  Findings (*examine)(const config::Config&);
};

constexpr std::array doctor_checks{
    DoctorCheck{"configuration", examine_configuration},
    DoctorCheck{"binary", examine_binary},
    DoctorCheck{"account", examine_account},
    DoctorCheck{"host files", examine_host_files},
    DoctorCheck{"daemon", examine_daemon},
    DoctorCheck{"certificates", examine_certificates},
    DoctorCheck{"password", examine_password},
    DoctorCheck{"mount point", examine_mount_point},
    DoctorCheck{"DRBD", examine_drbd},
};

}  // namespace

std::vector<Finding> examine_host(const config::Config& config) {
  std::vector<Finding> all;
  for (const auto& [name, examine] : doctor_checks) {
    const Findings findings = examine(config);
    for (Finding finding : findings ? *findings : *found(Grade::problem, "{}", findings.error().message)) {
      finding.check = name;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace etcd_agent::operations
