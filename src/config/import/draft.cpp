#include "draft.hpp"

#include <cctype>

namespace etcd_agent::config {
namespace {

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char letter : text) {
    if (std::iscntrl(letter) != 0) {
      quoted += fmt::format("\\u{:04X}", letter);
    } else {
      quoted += letter == '"' || letter == '\\' ? "\\" : "";
      quoted += static_cast<char>(letter);
    }
  }
  return quoted + '"';
}

}  // namespace

void Draft::add_line(const std::string& table, const std::string& key, const std::string& value) {
  const bool bare = lowercase(key).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == key.npos;
  tables_[table] += fmt::format("{} = {}\n", bare ? key : toml_string(key), value);
}

void Draft::set(const std::string& table, const std::string& key, std::string_view text) {
  add_line(table, key, toml_string(text));
}

void Draft::set_list(const std::string& table, const std::string& key, const Strings& texts) {
  Strings quoted;
  std::ranges::transform(texts, std::back_inserter(quoted), toml_string);
  add_line(table, key, "[" + join(quoted, ", ") + "]");
}

void Draft::set_plain(const std::string& table, const std::string& key, const std::string& text) {
  const auto number = parse_integer(text);
  const bool plain = text == "true" || text == "false" || (number && std::to_string(*number) == text);
  add_line(table, key, plain ? text : toml_string(text));
}

std::string Draft::text() const {
  std::string text;
  for (const char* table : {"etcd", "etcd.flags", "cluster", "cluster.members", "tls.client", "tls.peer",
                            "tls.agent", "data", "role", "service", "service.environment"}) {
    if (tables_.contains(table)) {
      text += fmt::format("\n[{}]\n{}", table, tables_.at(table));
    }
  }
  return text;
}

Result<std::string> literal_value(const Option& option) {
  if (option.value.find_first_of("$`") != std::string::npos) {
    return fail(
        "{}: {}: it holds a variable or a command, and import runs nothing. Write the value itself in a "
        "copy of the file, and import that",
        option.origin, option.key);
  }
  return option.value;
}

Result<bool> switch_value(const std::optional<Option>& option) {
  const std::string value = option ? lowercase(option->value) : "false";
  if (value == "true" || value == "t" || value == "1") {
    return true;
  }
  if (!option || value == "false" || value == "f" || value == "0") {
    return false;
  }
  return fail("{}: {}: must be true or false", option->origin, option->key);
}

}  // namespace etcd_agent::config
