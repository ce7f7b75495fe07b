// etcd's own configuration file, and a static pod's manifest.
#include <yaml-cpp/yaml.h>

#include "etcd_agent/base/files.hpp"
#include "setup.hpp"

namespace etcd_agent::config {
namespace {

// Aliases let a small file stand for a huge one, so lists and values are counted as they are read.
constexpr std::size_t longest_list = 1000;
constexpr std::size_t most_text = std::size_t{1} << 20;

class YamlReader {
 public:
  YamlReader(const Path& file, Setup& setup) : file_(file), setup_(setup) {}

  void read_settings(const YAML::Node& map) {
    for (const auto& entry : limited(map)) {
      const std::string key = text_of(entry.first);
      const bool peer = key == "peer-transport-security";
      if (!entry.second.IsMap() || !(peer || key == "client-transport-security")) {
        add_setting(key, key, entry.first, entry.second);
        continue;
      }
      for (const auto& inner : limited(entry.second)) {
        const std::string name = text_of(inner.first);
        const std::string flag = name.starts_with("allowed-") ? (peer ? "peer-cert-" : "client-cert-") + name
                                                              : (peer ? "peer-" : "") + name;
        add_setting(flag, fmt::format("{}.{}", key, name), inner.first, inner.second);
      }
    }
  }

  Result<> read_pod(const YAML::Node& pod) {
    const YAML::Node spec = child(pod, "spec");
    for (const YAML::Node& container : limited(child(spec, "containers"))) {
      Strings command = texts_of(child(container, "command"));
      if (command.empty() ? text_of(child(container, "name")) != "etcd"
                          : Path(command[0]).filename() != "etcd") {
        continue;
      }
      read_container(container);
      use_host_paths(container, spec);
      const std::string user = text_of(child(child(container, "securityContext"), "runAsUser")) +
                               text_of(child(child(spec, "securityContext"), "runAsUser"));
      if (user.find_first_not_of('0') == user.npos) {
        setup_.service["user"] = "root";
      }
      setup_.assume("etcd.binary",
                    fmt::format("the pod ran {}. Install an etcd of the same minor version on the "
                                "host, and move the manifest away before the agent starts",
                                text_of(child(container, "image"))));
      return {};
    }
    return fail(
        "{}: no container's command is etcd. If a script runs it, write its flags to a file as "
        "DAEMON_ARGS=\"...\" and import that",
        file_);
  }

  // Unlike operator[], it gives a null node for whatever is missing.
  static YAML::Node child(const YAML::Node& map, const char* key) {
    return map.IsMap() && map[key] ? map[key] : YAML::Node();
  }

 private:
  static YAML::Node limited(const YAML::Node& node) {
    if (node.size() > longest_list) {
      throw YAML::Exception(node.Mark(), fmt::format("more than {} entries", longest_list));
    }
    return node;
  }

  std::string text_of(const YAML::Node& node) {
    std::string text = node.IsScalar() ? node.Scalar() : "";
    text_read_ += text.size() + 1;
    if (text_read_ > most_text) {
      throw YAML::Exception(node.Mark(), "its aliases stand for more than 1 MiB");
    }
    return text;
  }

  Strings texts_of(const YAML::Node& node) {
    if (!node.IsSequence()) {
      return node.IsScalar() ? Strings{text_of(node)} : Strings{};
    }
    Strings texts;
    for (const YAML::Node& item : limited(node)) {
      texts.push_back(text_of(item));
    }
    return texts;
  }

  [[nodiscard]] std::string origin(const YAML::Node& node) const {
    return fmt::format("{}:{}", file_, node.Mark().line + 1);
  }

  void add_setting(const std::string& flag, const std::string& key, const YAML::Node& name,
                   const YAML::Node& value) {
    if (value.IsMap()) {
      setup_.drop(key, origin(name), "etcd has no such table");
      return;
    }
    Option option{.flag = flag, .key = key, .value = join(texts_of(value), ","), .origin = origin(name)};
    // The file counts these in nanoseconds, and the flag wants the unit.
    const bool is_duration = flag.ends_with("-interval") || flag.ends_with("-time") ||
                             flag.ends_with("-timeout") || flag.ends_with("-duration");
    if (is_duration && flag != "heartbeat-interval" && flag != "election-timeout" &&
        parse_integer(option.value)) {
      option.value += "ns";
    }
    if (bool on = false; value.Tag() == "?" && YAML::convert<bool>::decode(value, on) && flag != "name") {
      option.value = on ? "true" : "false";
    }
    setup_.add(std::move(option));
  }

  void read_container(const YAML::Node& container) {
    std::map<std::string, std::string> variables;
    for (const YAML::Node& variable : limited(child(container, "env"))) {
      const std::string name = text_of(child(variable, "name"));
      if (child(variable, "valueFrom").IsMap()) {
        setup_.drop(name, origin(variable), "Kubernetes supplied its value");
      } else {
        variables[name] = text_of(child(variable, "value"));
        setup_.add_variable(name, variables[name], origin(variable));
      }
    }
    const YAML::Node command = child(container, "command");
    Strings arguments = texts_of(command);
    arguments.erase(arguments.begin(), arguments.begin() + (arguments.empty() ? 0 : 1));
    std::ranges::move(texts_of(child(container, "args")), std::back_inserter(arguments));
    for (std::string& argument : arguments) {
      for (const auto& [name, value] : variables) {
        if (argument.size() * (value.size() + 1) < most_text) {
          argument = replace_all(std::move(argument), "$(" + name + ")", value);
        }
      }
    }
    setup_.add_arguments(arguments, origin(command.IsNull() ? container : command));
  }

  void use_host_paths(const YAML::Node& container, const YAML::Node& spec) {
    std::map<std::string, Path> host_paths;
    for (const YAML::Node& volume : limited(child(spec, "volumes"))) {
      host_paths[text_of(child(volume, "name"))] = text_of(child(child(volume, "hostPath"), "path"));
    }
    std::map<Path, Path, std::greater<>> mounts;  // the deepest first
    for (const YAML::Node& mount : limited(child(container, "volumeMounts"))) {
      if (const Path& source = host_paths[text_of(child(mount, "name"))]; !source.empty()) {
        const Path inside = Path(text_of(child(mount, "mountPath")) + "/").parent_path();
        mounts[inside] = source / text_of(child(mount, "subPath"));
      }
    }
    for (Option& option : setup_.options) {
      const auto mount =
          std::ranges::find_if(mounts, [&](const auto& each) { return is_within(option.value, each.first); });
      if (!option.value.starts_with('/') || mount == mounts.end()) {
        continue;
      }
      Path path = (mount->second / Path(option.value).lexically_relative(mount->first)).lexically_normal();
      path = path.has_filename() ? path : path.parent_path();
      if (path != option.value) {
        setup_.change(option, fmt::format("outside the pod it is {}", path));
        option.value = path;
      }
    }
  }

  const Path& file_;
  Setup& setup_;
  std::size_t text_read_ = 0;
};

// The parser's own message does not name what an editor does not show.
std::string_view invisible_fault(std::string_view line) {
  if (line.substr(0, line.find_first_not_of(" \t")).contains('\t')) {
    return ": indent with spaces, not tabs";
  }
  return line.contains("\u00A0") ? ": it has a no-break space where a plain one belongs" : "";
}

}  // namespace

Result<> read_yaml(std::string_view text, const Path& file, const Surroundings& host, Setup& setup) {
  const std::string plain = replace_all(replace_all(std::string(text), "\r\n", "\n"), "\r", "\n");
  try {
    const YAML::Node top = YAML::Load(plain);
    if (!top.IsMap()) {
      return fail("{}: it holds no settings. Each line should read like name: value", file);
    }
    YamlReader reader(file, setup);
    const YAML::Node kind = YamlReader::child(top, "kind");
    if (kind.IsNull()) {
      setup.format = Setup::Format::yaml;
      read_unit(file, {}, host, setup);
      reader.read_settings(top);
      return {};
    }
    if (kind.Scalar() != "Pod") {
      return fail("{}: its kind is {}, not Pod. kubeadm keeps etcd's in /etc/kubernetes/manifests/etcd.yaml",
                  file, one_line(kind.Scalar()));
    }
    setup.format = Setup::Format::pod;
    return reader.read_pod(top);
  } catch (const YAML::Exception& error) {
    const auto all = split(plain, '\n');
    const auto line = std::min<std::size_t>(std::max(error.mark.line, 0), all.size() - 1);
    // The parser notices some faults a line late.
    const std::string_view here = invisible_fault(all[line]);
    return fail("{}:{}: {}. Mend the YAML there{}", file, line + 1, one_line(error.msg),
                here.empty() && line > 0 ? invisible_fault(all[line - 1]) : here);
  }
}

}  // namespace etcd_agent::config
