// What a start on this host needs, besides the volume.
#include "checks.hpp"
#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/host/systemd.hpp"
#include "etcd_agent/operations/check.hpp"
#include "etcd_agent/operations/install.hpp"
#include "etcd_agent/operations/trust.hpp"
#include "etcd_agent/policy/known_bugs.hpp"

namespace etcd_agent::doctor {

Findings examine_configuration(const config::Config& config) {
  TRY(operations::check_configuration(config));
  if (config::is_edited(TRY(config::load_accepted(config.site.state_dir)))) {
    return fail("{} has changed, and a start would still use the old settings. Run `etcd-agent reload`",
                config.file);
  }
  return found(Grade::ok, "{} is valid and in force", config.file);
}

Findings examine_binary(const config::Config& config) {
  const auto memory = TRY(datadir::read_memory(config.site.state_dir));
  const auto binary = TRY(datadir::choose_binary(config, memory.data_version));
  if (!memory.data_version) {
    return fault({.cause = "never-served", .next = "etcd-agent doctor", .grade = Grade::warning},
                 "{} is etcd {}, but this host has never served the data. Compare fingerprints", binary.path,
                 binary.version.text());
  }
  return found(Grade::ok, "{} is etcd {}, and the data last seen here was {}'s", binary.path,
               binary.version.text(), memory.data_version->series_text());
}

Findings examine_release(const config::Config& config) {
  const control::Records records = control::Runtime(config.site).read();
  const auto memory = datadir::read_memory(config.site.state_dir).value_or(datadir::HostMemory{});
  const auto next = datadir::choose_binary(config, memory.data_version);
  const bool runs = records.etcd_runs() && records.launch.started;
  if (!runs && !next) {
    return {};
  }
  const Version version = runs ? records.launch.started->version : next->version;
  const auto bugs = policy::known_bugs(version);
  if (bugs.empty()) {
    return found(Grade::ok, "etcd {} has none of the data-loss bugs that this agent knows", version.text());
  }
  Strings effects;
  for (const policy::KnownBug& bug : bugs) {
    effects.push_back(fmt::format("{} (until {})", bug.effect, bug.fixed_in.text()));
  }
  const bool grave = std::ranges::any_of(bugs, &policy::KnownBug::grave);
  return fault(
      {.cause = "known-bug", .next = "etcd-agent upgrade", .grade = grave ? Grade::problem : Grade::warning},
      "in etcd {}, {}. Install {} or later", version.text(), join(effects, "; "),
      std::ranges::max(bugs, {}, &policy::KnownBug::fixed_in).fixed_in.text());
}

Findings examine_account(const config::Config& config) {
  if (!TRY(datadir::etcd_account(config))) {
    return {};
  }
  return found(Grade::ok, "etcd runs as {}", config.service.user);
}

Findings examine_host_files(const config::Config& config) {
  const config::Site& site = config.site;
  if (!site.under_systemd()) {
    return {};
  }
  if (const auto stale = operations::stale_host_files(config); !stale.empty()) {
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

Findings examine_certificates(const config::Config& config) {
  const certs::Survey survey = certs::survey(config);
  std::vector<Finding> findings;
  for (const auto& problem : survey.problems) {
    const Grade grade = problem.severity == certs::Severity::warning ? Grade::warning : Grade::problem;
    findings.push_back({.grade = grade, .text = problem.text});
  }
  if (operations::runs_on_old_trust(config)) {
    findings.push_back(
        {.grade = Grade::problem,
         .text = "a CA file has changed, and etcd still trusts the old one. Run `etcd-agent restart`",
         .cause = "ca-changed"});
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

}  // namespace etcd_agent::doctor
