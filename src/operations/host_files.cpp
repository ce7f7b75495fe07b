#include "host_files.hpp"

#include <cctype>

#include "etcd_agent/control/lifecycle.hpp"
#include "etcd_agent/control/socket.hpp"
#include "etcd_agent/host/child.hpp"
#include "src/operations/templates.hpp"

namespace etcd_agent::operations {
namespace {

Path unit_file_path(const config::Site& site) { return Path("/etc/systemd/system") / site.etcd_unit; }

Path drop_in_dir(const config::Site& site) { return unit_file_path(site).native() + ".d"; }

std::string without_specifiers(const std::string& text) { return replace_all(text, "%", "%%"); }

// One word of a unit file, whatever it holds.
std::string unit_word(const std::string& text) {
  const std::string escaped =
      one_line(replace_all(replace_all(without_specifiers(text), "\\", "\\\\"), "\"", "\\\""));
  return text.empty() || escaped.find_first_of(" \\';") != std::string::npos ? '"' + escaped + '"' : escaped;
}

std::string unit_command(const Strings& command) {
  Strings escaped;
  for (const std::string& word : command) {
    escaped.push_back(unit_word(escaped.empty() ? word : replace_all(word, "$", "$$")));
  }
  return join(escaped, " ");
}

// As `systemd-escape --path --suffix=mount` names it.
std::string mount_unit(const Path& mount_point) {
  std::string name;
  for (const unsigned char letter : mount_point.native().substr(1)) {
    const bool plain =
        std::isalnum(letter) != 0 || letter == '_' || letter == ':' || (letter == '.' && !name.empty());
    if (letter == '/') {
      name += '-';
    } else {
      name += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\x{:02x}", letter);
    }
  }
  return (name.empty() ? "-" : name) + ".mount";
}

std::string service_settings(const config::Service& service) {
  Strings settings{"User=" + service.user,
                   "Group=",
                   fmt::format("Nice={}", service.nice),
                   "IOSchedulingClass=" + service.io_class,
                   fmt::format("IOSchedulingPriority={}", service.io_priority),
                   fmt::format("OOMScoreAdjust={}", service.oom_score_adjust)};
  const auto add_text = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) {
      settings.push_back(fmt::format("{}={}", name, value));
    }
  };
  const auto add = [&](std::string_view name, const auto& value, std::string_view unit = "") {
    add_text(name, value ? fmt::format("{}{}", *value, unit) : "");
  };
  add_text("Slice", service.slice);
  add_text("CPUAffinity", service.cpu_affinity);
  add("CPUWeight", service.cpu_weight);
  add("CPUQuota", service.cpu_quota_percent, "%");
  add("IOWeight", service.io_weight);
  add("MemoryMin", service.memory_min);
  add("MemoryHigh", service.memory_high);
  add("MemoryMax", service.memory_max);
  for (const auto& [name, value] : service.environment) {
    add_text("Environment", unit_word(fmt::format("{}={}", name, value)));
  }
  return join(settings, "\n");
}

}  // namespace

HostFile override_file(const config::Config& config) {
  const auto stop_seconds = std::chrono::ceil<std::chrono::seconds>(config.service.stop_grace + 4s).count();
  return {
      .path = drop_in_dir(config.site) / "etcd-override.conf",
      .text = fmt::format(templates::override_file, fmt::arg("mark", host_file_mark),
                          fmt::arg("agent_unit", config.site.agent_unit),
                          fmt::arg("mount_unit", mount_unit(config.data.base_dir)),
                          fmt::arg("helper", unit_command(control::helper_command(config.site))),
                          fmt::arg("refused", control::exit_refused), fmt::arg("stop_seconds", stop_seconds),
                          fmt::arg("settings", service_settings(config.service)))};
}

HostFile init_script(const config::Site& site) {
  Strings helper = control::helper_command(site);
  std::ranges::transform(helper, helper.begin(), shell_quote);
  std::string text = replace_all(std::string(templates::init_script), "@MARK@", host_file_mark);
  const Path prefix = host::agent_program().parent_path().parent_path();
  text = replace_all(text, "@NAME@", site.init_script.filename().native());
  text = replace_all(text, "@QUICK_STATUS@", shell_quote((prefix / "lib/etcd-agent/quick-status").native()));
  text = replace_all(text, "@SOCKET@", shell_quote(control::socket_path(site).native()));
  return {.path = site.init_script, .text = replace_all(text, "@HELPER@", join(helper, " ")), .mode = 0755};
}

HostFile base_unit(const config::Site& site) {
  return {.path = unit_file_path(site),
          .text = fmt::format(templates::base_unit, fmt::arg("mark", host_file_mark))};
}

Path plain_drop_in_path(const config::Site& site) { return drop_in_dir(site) / "zz-etcd-data.conf"; }

HostFile plain_drop_in(const config::Config& config, const Path& data_dir, const Strings& command) {
  std::string guards =
      "AssertPathIsDirectory=" + without_specifiers(one_line((data_dir / "member").native()));
  if (config.data.volume != config::Volume::none) {
    guards += "\nAssertPathIsMountPoint=" + without_specifiers(config.data.base_dir);
  }
  return {
      .path = plain_drop_in_path(config.site),
      .text = fmt::format(templates::plain_drop_in, fmt::arg("mount_unit", mount_unit(config.data.base_dir)),
                          fmt::arg("guards", guards), fmt::arg("command", unit_command(command)),
                          fmt::arg("settings", service_settings(config.service)))};
}

}  // namespace etcd_agent::operations
