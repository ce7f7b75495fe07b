// The support archive. Each file is made for it; none is copied from the host as it is.
#include <sys/utsname.h>

#include <cstdlib>

#include "chains.hpp"
#include "checks.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/control/status.hpp"
#include "etcd_agent/doctor/overview.hpp"
#include "etcd_agent/host/child.hpp"
#include "redaction.hpp"

namespace etcd_agent::doctor {
namespace {

using BundleFiles = std::map<std::string, std::string>;

constexpr std::string_view bundle_folder = "etcd-agent-bundle";

std::string output_or_reason(const Strings& arguments) {
  const auto output = host::output_of({.arguments = arguments}, time_for_a_check);
  return output ? *output : output.error().message + "\n";
}

// Through a child, since the file may lie on a disk that has stalled.
std::string end_of_etcd_log(const config::Config& config) {
  const auto started = control::Runtime(config.site).read().launch.started;
  const Path file = started ? started->log_file : control::describe_start(config, {}, {}, {}).log_file;
  return output_or_reason(file.empty() ? Strings{"journalctl", "--output=cat", "--all", "--lines=2000",
                                                 "--unit", config.site.etcd_unit}
                                       : Strings{"tail", "--bytes=2M", "--", file});
}

std::string describe_host(const config::Site& site) {
  utsname system{};
  ::uname(&system);
  std::string text =
      fmt::format("etcd-agent {} on {} {} {}, at {}\n\n{}\nload: {}", agent_version(), system.sysname,
                  system.release, system.machine, format_time(wall_now()),
                  read_file("/etc/os-release").value_or(""), read_file("/proc/loadavg").value_or(""));
  if (site.under_systemd()) {
    const std::string properties =
        "Id,LoadState,ActiveState,SubState,UnitFileState,Result,NRestarts,DropInPaths";
    text += "\n" + output_or_reason(
                       {"systemctl", "show", "--property", properties, site.etcd_unit, site.agent_unit});
  }
  return text;
}

std::string describe_backups(const config::Config& config) {
  std::string text;
  for (const backup::Chain& chain : chains_if_at_hand(config.backup.dir)) {
    text += fmt::format("{}  revisions {} to {}  {}\n", format_time(chain.full.time), chain.full.revision,
                        chain.last_revision(), chain.full.name);
  }
  return text;
}

BundleFiles gather_files(const Request& request, const Json& report) {
  const auto config = request.usable_config();
  const config::Site site =
      config ? config->site : config::salvage_site(request.config_file, request.instance);
  const config::Settings edited = config::salvage_settings(request.config_file);
  Redactor redactor(request.config_file);
  redactor.learn(edited);
  if (const auto accepted = config::load_accepted(site.state_dir)) {
    redactor.learn(accepted->settings);
  }
  BundleFiles files{{"host.txt", describe_host(site)}};
  Json status =
      control::current_status(control::Runtime(site), now() + time_for_a_check).value_or(Json::object());
  if (config) {
    redactor.learn(config->settings);
    complete_status(status, *config);
    files["settings.txt"] = public_settings(config->settings);
    files["etcd.log"] = redactor.etcd_log(end_of_etcd_log(*config));
    files["backups.txt"] = describe_backups(*config);
  }
  status.erase("lines");
  files["status.json"] = json_text(redactor.document(status), 2) + "\n";
  files["doctor.json"] = json_text(redactor.document(report), 2) + "\n";
  for (const auto& event : control::read_events(site).value_or(std::vector<control::Event>())) {
    files["events.txt"] += fmt::format("{}  {:<8} {}\n", format_time(event.time), event.kind,
                                       one_line(redactor.message(event.text)));
  }
  return files;
}

Result<> pack(const BundleFiles& files, const Path& scratch, AtomicFile& archive) {
  TRY(make_directories(scratch / bundle_folder, 0700));
  for (const auto& [name, content] : files) {
    TRY(write_atomically(scratch / bundle_folder / name, content, {.durable = false}));
  }
  TRY(host::output_of({.arguments = {"tar", "--create", "--gzip", "--file=-", "--directory", scratch,
                                     std::string(bundle_folder)},
                       .inherit_environment = false,
                       .output = archive.fd()},
                      1min));
  return archive.commit();
}

}  // namespace

Result<> write_bundle(const Request& request, const Json& report, const Path& file) {
  std::error_code ignored;
  const Path target = std::filesystem::absolute(file, ignored);
  if (is_present(target)) {
    return fail("{} exists already. Name another file", file);
  }
  AtomicFile archive = TRY(AtomicFile::create(target));
  const BundleFiles files = gather_files(request, report);
  std::string scratch = std::filesystem::temp_directory_path(ignored) / "etcd-agent-bundle-XXXXXX";
  if (::mkdtemp(scratch.data()) == nullptr) {
    return fail_errno("cannot make {}", scratch);
  }
  const Result<> packed = during("cannot write " + file.native(), pack(files, scratch, archive));
  TRY(remove_tree(scratch));
  return packed;
}

}  // namespace etcd_agent::doctor
