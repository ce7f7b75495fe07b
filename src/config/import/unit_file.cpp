#include "unit_file.hpp"

#include <utility>

namespace etcd_agent::config {
namespace {

// A comment is skipped even in the middle of a continued line, and is never continued itself.
Strings logical_lines(const std::string& text) {
  Strings found;
  bool continued = false;
  for (const std::string_view physical : split(text, '\n')) {
    std::string_view line = trim(without_bom(physical));  // each drop-in may have its own
    if (line.starts_with('#') || line.starts_with(';')) {
      continue;
    }
    if (!std::exchange(continued, line.ends_with('\\'))) {
      found.emplace_back();
    }
    line.remove_suffix(continued ? 1 : 0);
    found.back() += std::string(line) + " ";
  }
  return found;
}

}  // namespace

Directives service_directives(std::string_view text, const std::string& host_name) {
  std::string plain = replace_all(replace_all(std::string(text), "\r\n", "\n"), "\r", "\n");
  plain = replace_all(replace_all(replace_all(plain, "%H", host_name), "%p", "etcd"), "%N", "etcd");
  Directives directives;
  bool in_service = false;
  for (const std::string& line : logical_lines(plain)) {
    if (line.starts_with('[')) {
      in_service = trim(line) == "[Service]";
    } else if (const std::size_t equals = line.find('='); in_service && equals != line.npos) {
      Strings& values = directives[std::string(trim(line.substr(0, equals)))];
      if (values.emplace_back(trim(line.substr(equals + 1))).empty()) {
        values.clear();
      }
    }
  }
  return directives;
}

}  // namespace etcd_agent::config
