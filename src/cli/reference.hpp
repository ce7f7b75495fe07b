// The manual page and the shell completions. They are made from the commands themselves, so they cannot
// drift.
#pragma once

#include <string>
#include <vector>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent::cli {

struct OptionReference {
  Strings names;      // "--json" and "-h", or a positional's "FILE"
  std::string value;  // what it takes; empty for a switch
  std::string summary;

  [[nodiscard]] bool is_positional() const { return !names.front().starts_with('-'); }
};

struct CommandReference {
  std::string name;  // "backup now"; empty for the program itself
  std::string summary;
  std::string example;
  std::vector<OptionReference> options;
  std::vector<std::pair<std::string, std::string>> verbs;  // directly below it, with their summaries
};

// The program first, and each group before its commands.
using Reference = std::vector<CommandReference>;

[[nodiscard]] std::string manual_page(const Reference& reference);
[[nodiscard]] std::string bash_completion(const Reference& reference);
[[nodiscard]] std::string zsh_completion(const Reference& reference);
[[nodiscard]] std::string fish_completion(const Reference& reference);

}  // namespace etcd_agent::cli
