// Files of KEY=value lines, as a shell or systemd's EnvironmentFile= takes them. Parsed, never executed.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "etcd_agent/base/error.hpp"

namespace etcd_agent::config {

struct Assignment {
  std::string name;
  std::string value;  // without its quotes and escapes; a $ or ` stays as typed
  int line = 0;
};

struct EnvFile {
  std::vector<Assignment> assignments;     // in the file's order, repeats included
  std::map<int, std::string> other_lines;  // neither assignments, comments nor blank; by number

  // The last assignment to `name`, which is the one that counts; null if there is none.
  [[nodiscard]] const Assignment* find(std::string_view name) const;
};

// Takes `export`, spaces around =, quotes, comments, continued lines, CRLF and a BOM. An error names the
// file and line but never a value, which may be a secret.
Result<EnvFile> parse_env_file(std::string_view text, const Path& name);
Result<EnvFile> read_env_file(const Path& file);

}  // namespace etcd_agent::config
