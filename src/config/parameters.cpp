#include "parameters.hpp"

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/config/env_file.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::string_view parameter_letters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
constexpr std::size_t longest_resolved_value = 64 * KiB;

struct Parameters {
  std::map<std::string, std::string, std::less<>> values;
  Strings sources;
  std::map<std::string, std::string, std::less<>> near_misses;  // where a line tries to set each, and fails
};

// The last word before the first = or colon, as in "declare -x NAME=value" or "NAME: value".
std::string name_aimed_at(std::string_view line) {
  const std::size_t mark = line.find_first_of("=:");
  const std::size_t last = mark == line.npos ? mark : line.find_last_of(parameter_letters, mark);
  if (last == line.npos || line.find('$') < mark) {
    return "";
  }
  const std::size_t first = line.find_last_not_of(parameter_letters, last) + 1;
  return std::string(line.substr(first, last + 1 - first));
}

Result<Parameters> read_parameters(const Settings& table) {
  const Config holder{.settings = table};
  Reader in(holder);
  const auto [required, optional, variables] = read_parameter_sources(in);
  TRY(in.finish());

  Parameters parameters;
  const auto add = [&](const std::string& key, const Path& file) -> Result<> {
    const EnvFile parsed = TRY(during(holder.where(key), read_env_file(file)));
    for (const Assignment& assignment : parsed.assignments) {
      parameters.values[assignment.name] = assignment.value;
    }
    for (const auto& [number, line] : parsed.other_lines) {
      parameters.near_misses[name_aimed_at(line)] = fmt::format("{}:{}", file, number);
    }
    return {};
  };
  for (const Path& file : required) {
    parameters.sources.push_back(file);
    TRY(add("parameters.files", file));
  }
  for (const Path& file : optional) {
    parameters.sources.push_back(file);
    if (is_present(file)) {
      TRY(add("parameters.optional_files", file));
    }
  }
  for (const std::string& name : variables) {
    if (const char* value = std::getenv(name.c_str())) {
      parameters.values[name] = value;
    }
  }
  if (!variables.empty()) {
    parameters.sources.emplace_back("the environment");
  }
  return parameters;
}

// `reference` is NAME or NAME:-default.
Result<std::string> parameter_value(std::string_view reference, const Parameters& parameters) {
  const std::string_view name = reference.substr(0, reference.find_first_not_of(parameter_letters));
  const std::string_view rest = reference.substr(name.size());
  if (name.empty() || (!rest.empty() && !rest.starts_with(":-")) || rest.contains("${")) {
    return fail("a parameter is written ${{NAME}} or ${{NAME:-default}}. For a plain ${{, write $${{");
  }
  const auto found = parameters.values.find(name);
  // Falling back on the default would hide the slip.
  if (const auto slip = parameters.near_misses.find(name);
      found == parameters.values.end() && slip != parameters.near_misses.end()) {
    return fail("{0} looks meant to set the parameter {1}, but does not. Write {1}=value there", slip->second,
                name);
  }
  if (!rest.empty() && (found == parameters.values.end() || found->second.empty())) {
    return std::string(rest.substr(2));
  }
  if (found == parameters.values.end()) {
    return fail("the parameter {0} is not set in {1}. Set it there, or give a default: ${{{0}:-value}}", name,
                parameters.sources.empty() ? "any file" : join(parameters.sources, " or "));
  }
  return found->second;
}

// In one pass, so that a value is never taken for a reference.
Result<std::string> with_parameters(std::string_view text, const Parameters& parameters) {
  std::string result;
  while (!text.empty()) {
    if (text.starts_with("$${")) {
      result += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const std::size_t end = text.find('}');
      result += TRY(parameter_value(end == text.npos ? "" : text.substr(2, end - 2), parameters));
      text.remove_prefix(end + 1);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
    if (result.size() > longest_resolved_value) {
      return fail("with its parameters, the value is over {}", format_size(longest_resolved_value));
    }
  }
  return result;
}

// Pasted into a script, a value would be run. As a variable it stays text, and the shell expands it.
std::string script_with_parameters(const std::string& script, const Parameters& parameters) {
  std::string assignments;
  for (const auto& [name, value] : parameters.values) {
    if (script.contains("${" + name + "}") || script.contains("${" + name + ":-")) {
      assignments += fmt::format("{}={}; ", name, shell_quote(value));
    }
  }
  return assignments + script;
}

Result<> resolve_setting(const std::string& key, Value& value, const Parameters& parameters) {
  // A stop finds these in a configuration that is otherwise broken, and must not depend on other files.
  const bool locates = key == "agent.runner" || key == "agent.state_dir" || key == "agent.runtime_dir";
  if (locates && value.text.contains("${")) {
    return fail("takes no parameters. Write the value itself");
  }
  const bool script = key.ends_with(".command") || key.ends_with("_maintenance");
  value.text =
      script ? script_with_parameters(value.text, parameters) : TRY(with_parameters(value.text, parameters));
  for (std::string& item : value.items) {
    item = TRY(with_parameters(item, parameters));
  }
  return {};
}

}  // namespace

ParameterSources read_parameter_sources(Reader& in) {
  ParameterSources sources;
  in.read("parameters.files", sources.files);
  in.read("parameters.optional_files", sources.optional_files);
  in.read("parameters.environment", sources.environment);
  return sources;
}

Result<Settings> resolve_parameters(Settings settings) {
  const auto in_table = [](const auto& setting) { return setting.first.starts_with("parameters."); };
  Settings table;
  std::ranges::copy_if(settings, std::inserter(table, table.end()), in_table);
  if (table.empty()) {
    return settings;
  }
  std::erase_if(settings, in_table);
  const Parameters parameters = TRY(read_parameters(table));
  Strings problems;
  for (auto& [key, value] : settings) {
    if (const auto resolved = resolve_setting(key, value, parameters); !resolved) {
      problems.push_back(one_line(fmt::format("{}: {}: {}", value.origin, key, resolved.error().message)));
    }
  }
  if (!problems.empty()) {
    return fail("{}", join(problems, "\n"));
  }
  return settings;
}

}  // namespace etcd_agent::config
