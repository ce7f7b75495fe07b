#include "setup.hpp"

namespace etcd_agent::config {

void Setup::add(Option option) {
  const auto earlier = std::ranges::find(options, option.flag, &Option::flag);
  if (earlier != options.end()) {
    if (earlier->value != option.value) {
      drop(*earlier, fmt::format("{} sets it again", option.origin));
    }
    options.erase(earlier);
  }
  options.push_back(std::move(option));
}

void Setup::add_arguments(const Strings& arguments, const std::string& origin) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::size_t name_at = argument.find_first_not_of('-');
    if (name_at == 0 || name_at == argument.npos) {
      drop(fmt::format("argument {}", i + 1), origin, "it is not a flag");
      continue;
    }
    const std::size_t equals = argument.find('=');
    const std::string key = argument.substr(0, equals);
    std::string value = "true";
    if (equals != argument.npos) {
      value = argument.substr(equals + 1);
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with('-')) {
      value = arguments[++i];
    }
    add({.flag = key.substr(name_at), .key = key, .value = value, .origin = origin, .checked = true});
  }
}

void Setup::add_variable(const std::string& name, const std::string& value, const std::string& origin) {
  const Strings for_go{"GOMAXPROCS", "GOGC", "GOMEMLIMIT", "GODEBUG", "GOTRACEBACK", "ETCD_UNSUPPORTED_ARCH"};
  const std::string lower = lowercase(name);
  const bool upper_case =
      std::ranges::none_of(name, [](char letter) { return 'a' <= letter && letter <= 'z'; });
  if (contains(for_go, name)) {
    environment[name] = value;
  } else if (on_command_line.contains(name)) {
    return;
  } else if (name == "DAEMON_ARGS") {  // Debian's unit puts it on the command line
    add_arguments(quoted_words(value), origin);
  } else if (!lower.starts_with("etcd_")) {
    drop(name, origin, "not a setting of etcd. If etcd needs it, put it in [service.environment]");
  } else if (!upper_case) {
    drop(name, origin, "etcd ignored it, since it reads only names in upper case");
  } else {
    const std::string flag = replace_all(lower.substr(lower.find('_') + 1), "_", "-");
    add({.flag = flag, .key = name, .value = std::string(trim(value)), .origin = origin});
  }
}

std::optional<Option> Setup::take(const std::string& flag) {
  const auto found = std::ranges::find(options, flag, &Option::flag);
  if (found == options.end() || found->value.empty()) {
    return std::nullopt;
  }
  Option option = std::move(*found);
  options.erase(found);
  return option;
}

void Setup::drop(const std::string& key, const std::string& origin, std::string why) {
  notes.push_back({ImportNote::Kind::dropped, key, origin, std::move(why)});
}

void Setup::change(const Option& option, std::string why) {
  notes.push_back({ImportNote::Kind::changed, option.key, option.origin, std::move(why)});
}

void Setup::assume(const std::string& key, std::string why) {
  notes.push_back({ImportNote::Kind::assumed, key, "", std::move(why)});
}

}  // namespace etcd_agent::config
