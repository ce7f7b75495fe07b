#include "etcd_agent/config/import.hpp"

#include <array>

#include "draft.hpp"
#include "etcd_agent/config/env_file.hpp"

namespace etcd_agent::config {
namespace {

constexpr std::size_t most_assignments = 1000;

// By the first line that has either "name=" or "name:".
bool looks_like_yaml(std::string_view text) {
  for (const std::string_view whole : lines(text)) {
    const std::string_view line = trim(whole);
    const std::size_t mark = line.find_first_of("=:");
    if (!line.starts_with('#') && !line.starts_with(';') && mark != line.npos) {
      return line[mark] == ':';
    }
  }
  return false;
}

bool looks_like_unit(std::string_view text) {
  return std::ranges::any_of(lines(replace_all(std::string(text), "\r", "\n")),
                             [](std::string_view line) { return trim(line) == "[Service]"; });
}

Result<> read_environment(std::string_view text, const Path& file, const Surroundings& host, Setup& setup) {
  const EnvFile parsed = TRY(parse_env_file(text, file));
  if (parsed.assignments.size() + parsed.other_lines.size() > most_assignments) {
    return fail("{}: it has more than {} settings, so it cannot be etcd's", file, most_assignments);
  }
  Variables variables;
  for (const Assignment& each : parsed.assignments) {
    variables[each.name] = each.value;
  }
  read_unit(file, variables, host, setup);
  for (const Assignment& each : parsed.assignments) {
    setup.add_variable(each.name, each.value, fmt::format("{}:{}", file, each.line));
  }
  for (const auto& [line, content] : parsed.other_lines) {
    setup.drop("the line", fmt::format("{}:{}", file, line), "it is not NAME=value, and import runs nothing");
  }
  return {};
}

Result<Setup> read_setup(std::string_view text, const Path& file, const Surroundings& host) {
  Setup setup;
  text = without_bom(text);
  if (looks_like_unit(text)) {
    TRY(read_unit_itself(text, file, host, setup));
  } else if (!text.contains('\0') && looks_like_yaml(text)) {
    TRY(read_yaml(text, file, host, setup));
  } else {
    TRY(read_environment(text, file, host, setup));
  }
  if (const auto other = setup.take("config-file")) {
    return fail("{}: {}: etcd reads only {} and ignores the rest. Import that file", other->origin,
                other->key, one_line(other->value));
  }
  if (setup.options.empty() && host.data_dir.empty()) {
    return fail("{} sets nothing for etcd. Give its environment file, YAML configuration, unit or static pod",
                file);
  }
  return setup;
}

Strings flags_of(const Setup& setup) {
  Strings flags;
  for (const Option& option : setup.options) {
    if (!option.value.empty()) {
      flags.push_back(fmt::format("--{}={}", option.flag, option.value));
    }
  }
  return flags;
}

}  // namespace

std::string_view name_of(ImportNote::Kind kind) {
  constexpr std::array<std::string_view, 3> names{"dropped", "changed", "assumed"};
  return names.at(std::to_underlying(kind));
}

Result<Imported> import_setup(std::string_view text, const Path& file, const Surroundings& host) {
  Setup setup = TRY(read_setup(text, file, host));
  Strings former_flags = flags_of(setup);
  Draft draft;
  const auto named = setup.take("name");
  const std::string name = named ? TRY(literal_value(*named)) : "default";
  draft.set("etcd", "name", name);
  if (!named) {
    setup.assume("etcd.name", "default, as etcd calls a member that is given no name");
  }
  if (!setup.binary.empty()) {
    draft.set("etcd", "binary", setup.binary.native());
  }
  TRY(import_cluster(setup, draft));
  TRY(import_listeners(setup, host, draft));
  TRY(import_data(setup, name, host, draft));
  TRY(import_flags(setup, host, draft));
  for (const auto& [key, value] : setup.service) {
    if (key == "cpu_affinity" || key == "user") {
      draft.set("service", key, key == "user" && value == "0" ? "root" : value);
    } else {
      draft.set_plain("service", key, value);
    }
  }
  for (const auto& [variable, value] : setup.environment) {
    draft.set("service.environment", variable, value);
  }

  const std::string toml = fmt::format("# Imported from {}\n{}", one_line(file.native()), draft.text());
  const std::string step = fmt::format("{} does not make a valid configuration", file);
  Settings settings = TRY(during(step, parse_settings(toml, "the output")));
  for (auto& [key, value] : settings) {
    value.origin = "as imported";
  }
  Config config = TRY(during(step, interpret(std::move(settings), "as imported")));
  return Imported{.toml = toml,
                  .config = std::move(config),
                  .former_flags = std::move(former_flags),
                  .notes = std::move(setup.notes)};
}

}  // namespace etcd_agent::config
