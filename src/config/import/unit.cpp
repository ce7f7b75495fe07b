// Half of a set-up is often in etcd.service: Debian's names the member and its data, StarlingX's the user.
#include <array>

#include "setup.hpp"
#include "unit_file.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::string_view unit_origin = "etcd.service";

// As systemd does it: $NAME alone becomes words, and ${NAME} stays inside its word. If some variables are out
// of sight, an unknown ${NAME} is left for literal_value to refuse.
Strings expand_variables(const Strings& arguments, const Variables& variables, bool all_known, Setup& setup) {
  const auto value_of = [&](const std::string& name) -> std::optional<std::string> {
    const auto found = variables.find(name);
    if (found == variables.end()) {
      return all_known ? std::optional<std::string>("") : std::nullopt;
    }
    // etcd reads ETCD_NAME for itself as well, but not an ETCD_OPTS that holds flags.
    if (!name.starts_with("ETCD_") || trim(found->second).starts_with('-')) {
      setup.on_command_line.insert(name);
    }
    return found->second;
  };
  Strings expanded;
  for (std::string word : arguments) {
    if (word.starts_with('$') && !word.starts_with("${")) {
      std::ranges::move(quoted_words(value_of(word.substr(1)).value_or("")), std::back_inserter(expanded));
      continue;
    }
    for (std::size_t at = word.find("${"); at != word.npos; at = word.find("${", at)) {
      const std::size_t end = word.find('}', at);
      const auto value = end == word.npos ? std::nullopt : value_of(word.substr(at + 2, end - at - 2));
      if (!value) {
        break;
      }
      word.replace(at, end + 1 - at, *value);
      at += value->size();
    }
    expanded.push_back(std::move(word));
  }
  return expanded;
}

// etcd's arguments, as they are written.
Strings read_exec_start(const std::string& line, const Path& file, Setup& setup) {
  Strings arguments = quoted_words(line.substr(std::min(line.find_first_not_of("-+!:"), line.size())));
  if (arguments.empty() || !Path(arguments[0]).is_absolute() || Path(arguments[0]).filename() != "etcd") {
    setup.drop("ExecStart", std::string(unit_origin),
               "it runs etcd through a wrapper. Check that the wrapper adds no flags of its own");
    return {};
  }
  setup.binary = arguments[0];
  arguments.erase(arguments.begin());
  // Given a configuration file, etcd ignores its other flags.
  return line.contains(file.native()) ? Strings() : arguments;
}

Variables unit_variables(const Strings& environment_lines) {
  Variables variables;
  for (const std::string& line : environment_lines) {
    for (const std::string& word : quoted_words(line)) {
      if (const std::size_t equals = word.find('='); equals != word.npos) {
        variables[word.substr(0, equals)] = word.substr(equals + 1);
      }
    }
  }
  return variables;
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
  for (const char* directive : {"CPUShares", "CPUQuota", "SystemCallFilter", "ExecStartPre", "ExecStartPost",
                                "ExecStop", "ExecStopPost", "Restart", "RestartSec"}) {
    if (!directives[directive].empty()) {
      setup.drop(directive, std::string(unit_origin),
                 "the agent's override takes its settings from [service] and [restart]");
    }
  }
}

}  // namespace

void read_unit(const Path& file, const Variables& in_file, const Surroundings& host, Setup& setup) {
  Directives directives = service_directives(host.unit_text, host.host_name);
  const auto names_file = [&](const std::string& value) {
    return std::ranges::any_of(quoted_words(value), [&](const std::string& word) {
      return word == file || word == "-" + file.native() || word.ends_with("=" + file.native());
    });
  };
  if (setup.format != Setup::Format::unit &&
      std::ranges::none_of(directives["EnvironmentFile"], names_file) &&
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
  const Variables own = unit_variables(directives["Environment"]);
  Strings arguments;
  if (!directives["ExecStart"].empty()) {
    Variables all = in_file;
    all.insert(own.begin(), own.end());  // the file wins
    arguments = expand_variables(read_exec_start(directives["ExecStart"].back(), file, setup), all,
                                 std::ranges::all_of(directives["EnvironmentFile"], names_file), setup);
  }
  for (const auto& [name, value] : own) {
    if (!in_file.contains(name) && (setup.format != Setup::Format::yaml || !is_etcd_setting(name))) {
      setup.add_variable(name, value, std::string(unit_origin));
    }
  }
  setup.add_arguments(arguments, std::string(unit_origin));
  read_resources(directives, setup);
}

Result<> read_unit_itself(std::string_view text, const Path& file, Surroundings host, Setup& setup) {
  if (!host.unit_text.contains(text)) {
    host.unit_text = text;  // some other unit than this host's etcd.service
  } else {
    Directives directives = service_directives(host.unit_text, host.host_name);
    for (const std::string& named : directives["EnvironmentFile"]) {
      if (const std::string path = named.substr(named.starts_with('-') ? 1 : 0);
          !host.owner_of(path).empty()) {
        return fail("etcd.service reads {}. Import that file, and the unit counts too", path);
      }
    }
  }
  setup.format = Setup::Format::unit;
  read_unit(file, {}, host, setup);
  return {};
}

}  // namespace etcd_agent::config
