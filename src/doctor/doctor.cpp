// The order of the checks, and what every finding must say.
#include <array>

#include "checks.hpp"
#include "etcd_agent/base/json.hpp"

namespace etcd_agent::doctor {
namespace {

struct HostCheck {
  std::string_view name;
  Findings (*examine)(const config::Config&);
  std::string_view usual_next;  // for a finding that names no command
};

constexpr HostCheck configuration_check{"configuration", examine_configuration, "etcd-agent check"};

constexpr std::array checks_of_causes{
    HostCheck{"binary", examine_binary, "etcd-agent check"},
    HostCheck{"release", examine_release, "etcd-agent upgrade"},
    HostCheck{"account", examine_account, "etcd-agent check"},
    HostCheck{"host files", examine_host_files, "etcd-agent install"},
    HostCheck{"certificates", examine_certificates, "etcd-agent certs status"},
    HostCheck{"password", examine_password, "etcd-agent check"},
    HostCheck{"mount point", examine_mount_point, "findmnt"},
    HostCheck{"DRBD", examine_drbd, "drbdadm status"},
    HostCheck{"addresses", examine_addresses, "ip address"},
};

constexpr std::array checks_of_symptoms{
    HostCheck{"etcd", examine_etcd, "etcd-agent events --last 20"},
    HostCheck{"backups", examine_backups, "etcd-agent backup now"},
    HostCheck{"HA manager", examine_manager, "etcd-agent events --last 20"},
    HostCheck{"daemon", examine_daemon, "etcd-agent events --last 20"},
};

std::string first_command_in(std::string_view text) {
  const auto pieces = split(text, '`');
  return pieces.size() >= 3 ? std::string(pieces[1]) : "";
}

}  // namespace

std::string_view name_of(Grade grade) {
  constexpr std::array names{"ok", "warning", "problem"};
  return names.at(std::to_underlying(grade));
}

void to_json(Json& out, const Finding& finding) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  out = {{"check", finding.check},
         {"result", name_of(finding.grade)},
         {"text", finding.text},
         {"cause", or_null(finding.cause)},
         {"next", or_null(finding.next)}};
}

std::string as_typed(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-").contains(letter);
  };
  return std::ranges::all_of(word, is_plain) ? word : shell_quote(word);
}

std::vector<Finding> completed(std::string_view check, std::string_view usual_next,
                               const Findings& findings) {
  std::vector<Finding> all = findings ? *findings : *found(Grade::problem, "{}", findings.error().message);
  for (Finding& finding : all) {
    finding.check = check;
    if (finding.grade != Grade::ok && finding.cause.empty()) {
      finding.cause = replace_all(lowercase(check), " ", "-");
    }
    if (finding.grade != Grade::ok && finding.next.empty()) {
      const std::string named = first_command_in(finding.text);
      finding.next = named.empty() ? usual_next : named;
    }
  }
  return all;
}

Result<config::Config> Request::usable_config() const {
  auto edited = config::load(config_file, instance);
  return edited ? edited : config::load_accepted(config::salvage_site(config_file, instance).state_dir);
}

std::vector<Finding> examine(const Request& request, const std::function<void(std::string_view)>& progress) {
  std::vector<Finding> all;
  const auto add = [&](const std::vector<Finding>& more) { all.insert(all.end(), more.begin(), more.end()); };
  const auto edited = config::load(request.config_file, request.instance);
  if (!edited) {
    for (const std::string_view line : lines(edited.error().message)) {
      add(completed(configuration_check.name, configuration_check.usual_next, fail("{}", line)));
    }
  }
  const auto config = edited ? edited : request.usable_config();
  if (!config) {
    return all;
  }
  const std::int64_t goal_serial = control::Runtime(config->site).read().goal.serial;
  const auto run = [&](const HostCheck& check) {
    progress(fmt::format("Checking: {}", check.name));
    add(completed(check.name, check.usual_next, check.examine(*config)));
  };
  if (edited) {
    run(configuration_check);
  }
  std::ranges::for_each(checks_of_causes, run);
  progress("Checking: the volume and the data");
  add(examine_volume(request, *config, goal_serial));
  std::ranges::for_each(checks_of_symptoms, run);
  return all;
}

}  // namespace etcd_agent::doctor
