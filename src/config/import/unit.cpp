// Half of a set-up is often in etcd.service: Debian's names the member and its data, StarlingX's the user.
#include <array>

#include "setup.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::string_view unit_origin = "etcd.service";

// The values that each directive has been given since it was last reset.
using Directives = std::map<std::string, Strings>;

Directives directives_of(const Surroundings& host) {
  std::string text = replace_all(replace_all(host.unit_text, "\r\n", "\n"), "\\\n", " ");
  text = replace_all(replace_all(replace_all(text, "%H", host.host_name), "%p", "etcd"), "%N", "etcd");
  Directives directives;
  for (const std::string_view line : lines(text)) {
    if (const std::size_t equals = line.find('='); equals != line.npos) {
      Strings& values = directives[std::string(trim(line.substr(0, equals)))];
      values.emplace_back(trim(line.substr(equals + 1)));
      if (values.back().empty()) {
        values.clear();
      }
    }
  }
  return directives;
}

void read_exec_start(const std::string& line, const Path& file, Setup& setup) {
  Strings arguments = quoted_words(line.substr(std::min(line.find_first_not_of("-+!:"), line.size())));
  if (arguments.empty() || !Path(arguments[0]).is_absolute() || Path(arguments[0]).filename() != "etcd") {
    setup.drop("ExecStart", std::string(unit_origin),
               "it runs etcd through a wrapper. Check that the wrapper adds no flags of its own");
    return;
  }
  setup.binary = arguments[0];
  arguments.erase(arguments.begin());
  if (line.contains(file.native())) {
    return;  // given a configuration file, etcd ignores its other flags
  }
  // A flag whose value is a variable only repeats the environment file.
  std::erase_if(arguments, [](const std::string& argument) { return argument.contains('$'); });
  setup.add_arguments(arguments, std::string(unit_origin));
}

void read_resources(Directives& directives, Setup& setup) {
  constexpr std::array<std::pair<const char*, const char*>, 12> keys{{
      {"User", "user"},
      {"Slice", "slice"},
      {"Nice", "nice"},
      {"IOSchedulingClass", "io_class"},
      {"IOSchedulingPriority", "io_priority"},
      {"OOMScoreAdjust", "oom_score_adjust"},
      {"CPUWeight", "cpu_weight"},
      {"IOWeight", "io_weight"},
      {"CPUAffinity", "cpu_affinity"},
      {"MemoryMin", "memory_min"},
      {"MemoryHigh", "memory_high"},
      {"MemoryMax", "memory_max"},
  }};
  setup.service["user"] = "root";  // systemd's default
  for (const auto& [directive, key] : keys) {
    if (directives[directive].empty()) {
      continue;
    }
    const std::string& value = directives[directive].back();
    if (value.ends_with('%') || value == "infinity") {
      setup.drop(directive, std::string(unit_origin), fmt::format("service.{} takes only a size", key));
    } else {
      setup.service[key] = value;
    }
  }
  for (const char* directive : {"CPUShares", "CPUQuota", "SystemCallFilter", "ExecStartPre", "Restart"}) {
    if (!directives[directive].empty()) {
      setup.drop(directive, std::string(unit_origin),
                 "the agent's override takes its settings from [service] and [restart]");
    }
  }
}

}  // namespace

void read_unit(const Path& file, const Surroundings& host, Setup& setup) {
  Directives directives = directives_of(host);
  const auto names_file = [&](const std::string& value) {
    return std::ranges::any_of(quoted_words(value), [&](const std::string& word) {
      return word == file || word == "-" + file.native() || word.ends_with("=" + file.native());
    });
  };
  if (std::ranges::none_of(directives["EnvironmentFile"], names_file) &&
      std::ranges::none_of(directives["ExecStart"], names_file) &&
      std::ranges::none_of(directives["Environment"], names_file)) {
    return;
  }
  setup.starts_at_boot = host.unit_enabled;
  for (const std::string& other : directives["EnvironmentFile"]) {
    if (!names_file(other)) {
      setup.drop("EnvironmentFile", std::string(unit_origin),
                 fmt::format("the unit also reads {}. Check that file for settings", other));
    }
  }
  for (const std::string& line : directives["Environment"]) {
    for (const std::string& word : quoted_words(line)) {
      const std::size_t equals = word.find('=');
      if (equals != word.npos && (setup.format != Setup::Format::yaml || !is_etcd_setting(word))) {
        setup.add_variable(word.substr(0, equals), word.substr(equals + 1), std::string(unit_origin));
      }
    }
  }
  if (!directives["ExecStart"].empty()) {
    read_exec_start(directives["ExecStart"].back(), file, setup);
  }
  read_resources(directives, setup);
}

}  // namespace etcd_agent::config
