#include "last_words.hpp"

#include <unistd.h>

#include <cstdlib>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/host/journal.hpp"

namespace etcd_agent::service {
namespace {

class ErrorFinder {
 public:
  // True once it has the fatal line.
  bool take(std::string_view line) {
    for (const std::string_view start :
         {"panic: ", "fatal error: ", "SIG", "flag provided but", "invalid value "}) {
      if (line.starts_with(start)) {
        found = line;
        return true;
      }
    }
    const bool is_json = line.starts_with(R"({"level":)");
    if (!is_json && !trim(line).empty() && !line.starts_with(' ')) {
      found = line;
    }
    if (!is_json || line.starts_with(R"({"level":"info")")) {
      return false;
    }
    const Json entry = parse_json(line).value_or(Json::object());
    const auto field = [&](const char* name) {
      return entry.contains(name) && entry[name].is_string() ? entry[name].get<std::string>() : "";
    };
    const bool fatal = field("level") == "fatal" || field("level") == "panic";
    if (fatal || !field("error").empty()) {
      // Many unrelated failures share the message "discovery failed".
      const bool says_nothing = field("msg") == "discovery failed";
      found = says_nothing ? field("error")
                           : field("msg") + (field("error").empty() ? "" : ": " + field("error"));
    }
    return fatal;
  }

  std::string found;
};

std::string log_tail(const control::Started& started) {
  constexpr off_t longest = MiB;  // a Go stack dump follows the error
  const auto file = open_file(started.log_file, O_RDONLY);
  if (!file) {
    return "";
  }
  const off_t size = ::lseek(file->get(), 0, SEEK_END);
  const off_t from = std::max<off_t>(started.log_offset <= size ? started.log_offset : 0, size - longest);
  std::string tail(size - from, '\0');
  tail.resize(std::max<ssize_t>(::pread(file->get(), tail.data(), tail.size(), from), 0));
  return tail;
}

}  // namespace

std::string last_words(const control::Started& started) {
  ErrorFinder finder;
  const auto take = [&](std::string_view line) { return finder.take(line); };
  if (!started.log_file.empty()) {
    const std::string tail = log_tail(started);
    std::ignore = std::ranges::any_of(lines(tail), take);
  } else if (const char* invocation = ::secure_getenv("INVOCATION_ID")) {
    std::ignore = host::follow_invocation(invocation, now() + 300ms, take);
  }
  return finder.found.substr(0, 500);
}

}  // namespace etcd_agent::service
