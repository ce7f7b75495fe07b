#include "etcd_agent/config/env_file.hpp"

#include <cctype>

#include "etcd_agent/base/files.hpp"
#include "etcd_agent/base/text.hpp"

namespace etcd_agent::config {
namespace {

class EnvScanner {
 public:
  EnvScanner(std::string_view text, const Path& name) : rest_(text), name_(name) {}

  Result<EnvFile> scan() {
    EnvFile file;
    while (!rest_.empty()) {
      skip_blanks();
      if (!at_line_end() && !rest_.starts_with('#') && !rest_.starts_with(';')) {
        const std::string_view whole_line = rest_.substr(0, rest_.find('\n'));
        Assignment assignment{.line = line_};
        if (take_name_and_equals(assignment)) {
          TRY(take_value(assignment));
          file.assignments.push_back(std::move(assignment));
        } else {
          file.other_lines.emplace(line_, whole_line);
        }
      }
      while (!rest_.empty() && take() != '\n') {
      }
    }
    return file;
  }

 private:
  [[nodiscard]] bool at_line_end() const { return rest_.empty() || rest_.starts_with('\n'); }

  char take() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    line_ += letter == '\n' ? 1 : 0;
    return letter;
  }

  std::string_view skip_blanks() {
    const std::string_view blanks = rest_.substr(0, rest_.find_first_not_of(" \t"));
    rest_.remove_prefix(blanks.size());
    return blanks;
  }

  std::string take_word() {
    std::string word;
    while (!rest_.empty() && (std::isalnum(static_cast<unsigned char>(rest_[0])) != 0 || rest_[0] == '_')) {
      word += take();
    }
    skip_blanks();
    return word;
  }

  bool take_name_and_equals(Assignment& assignment) {
    assignment.name = take_word();
    if (assignment.name == "export" && !rest_.starts_with('=')) {
      assignment.name = take_word();
    }
    return !assignment.name.empty() && rest_.starts_with('=') && take() == '=';
  }

  Result<> take_value(Assignment& assignment) {
    for (bool first = true;; first = false) {
      const std::string_view blanks = skip_blanks();
      if (at_line_end() || (!blanks.empty() && rest_.starts_with('#'))) {
        return {};
      }
      assignment.value += first ? "" : blanks;
      const char letter = take();
      if (letter == '"' || letter == '\'') {
        TRY(take_quoted(letter, assignment));
      } else if (letter != '\\') {
        assignment.value += letter;
      } else if (!rest_.empty()) {
        add_escaped(assignment);
      }
    }
  }

  Result<> take_quoted(char quote, Assignment& assignment) {
    constexpr std::string_view escapable = "\"\\$`\n";
    while (!rest_.empty()) {
      const char letter = take();
      if (letter == quote) {
        return {};
      }
      if (quote == '"' && letter == '\\' && !rest_.empty() && escapable.contains(rest_[0])) {
        add_escaped(assignment);
      } else {
        assignment.value += letter;
      }
    }
    return fail("{}:{}: {}: the quote {} is never closed. Close it", name_, assignment.line, assignment.name,
                quote);
  }

  // An escaped line end only continues the line.
  void add_escaped(Assignment& assignment) {
    if (const char letter = take(); letter != '\n') {
      assignment.value += letter;
    }
  }

  std::string_view rest_;
  const Path& name_;
  int line_ = 1;
};

}  // namespace

const Assignment* EnvFile::find(std::string_view name) const {
  const auto last = std::ranges::find(assignments.rbegin(), assignments.rend(), name, &Assignment::name);
  return last == assignments.rend() ? nullptr : &*last;
}

Result<EnvFile> parse_env_file(std::string_view text, const Path& name) {
  if (text.contains('\0')) {
    return fail("{}:1: the file is UTF-16, or not text. Save it as UTF-8", name);
  }
  const std::string plain =
      replace_all(replace_all(std::string(without_bom(text)), "\r\n", "\n"), "\r", "\n");
  return EnvScanner(plain, name).scan();
}

Result<EnvFile> read_env_file(const Path& file) {
  const std::string text = TRY(read_file(file));
  return parse_env_file(text, file);
}

}  // namespace etcd_agent::config
