// An etcd set-up in etcd's own terms, whichever kind of file it came from.
#pragma once

#include <map>
#include <set>

#include "../quoted_words.hpp"
#include "etcd_agent/config/import.hpp"

namespace etcd_agent::config {

using Variables = std::map<std::string, std::string>;

struct Option {
  std::string flag;  // as on etcd's command line, without the dashes
  std::string key;   // as typed
  std::string value;
  std::string origin;
  bool checked = false;  // it was a flag, so etcd would not have started had it been unknown
};

struct Setup {
  enum class Format : std::uint8_t { environment, yaml, pod, unit };

  // A later one replaces an earlier one.
  void add(Option option);
  // Reads "--name=value", "--name value" and "--switch".
  void add_arguments(const Strings& arguments, const std::string& origin);
  void add_variable(const std::string& name, const std::string& value, const std::string& origin);
  // Removes it. An empty value counts as none, as it does for etcd.
  std::optional<Option> take(const std::string& flag);

  void drop(const std::string& key, const std::string& origin, std::string why);
  void drop(const Option& option, std::string why) { drop(option.key, option.origin, std::move(why)); }
  void change(const Option& option, std::string why);
  void assume(const std::string& key, std::string why);

  Format format = Format::environment;
  std::vector<Option> options;
  std::vector<ImportNote> notes;
  Path binary;
  bool clustered = false;
  std::optional<bool> starts_at_boot;
  std::map<std::string, std::string> service;  // keys of [service]
  Variables environment;
  std::set<std::string> on_command_line;  // variables that only the unit's ExecStart reads
};

// Adds what etcd.service gives, if that unit reads `file`. `in_file` is what that file assigns.
void read_unit(const Path& file, const Variables& in_file, const Surroundings& host, Setup& setup);
// For a unit that holds the whole set-up.
Result<> read_unit_itself(std::string_view text, const Path& file, Surroundings host, Setup& setup);
Result<> read_yaml(std::string_view text, const Path& file, const Surroundings& host, Setup& setup);

}  // namespace etcd_agent::config
