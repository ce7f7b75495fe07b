#include "reader.hpp"

#include <cctype>

#include "etcd_agent/base/units.hpp"

namespace etcd_agent::config {
namespace {

Result<Path> parse_path(const std::string& text) {
  if (!text.starts_with('/') || one_line(text) != text) {
    return fail("\"{}\" is not a full path. Begin it with /", text);
  }
  const Path path = Path(text).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

std::string last_part(const std::string& key) { return key.substr(key.rfind('.') + 1); }

}  // namespace

const Value* Reader::find(const std::string& key) {
  known_.insert(key);
  return has(key) ? &config_.settings.at(key) : nullptr;
}

const Value* Reader::find_single(const std::string& key) {
  const Value* value = find(key);
  if (value != nullptr && value->kind == Value::Kind::list) {
    reject(key, "takes one value. Remove the brackets");
    return nullptr;
  }
  return value;
}

template <class T>
void Reader::take(const std::string& key, Result<T> parsed, T& field) {
  if (parsed) {
    field = std::move(*parsed);
  } else {
    reject(key, parsed.error().message);
  }
}

void Reader::read(const std::string& key, std::string& field) {
  if (const Value* value = find_single(key); value != nullptr && value->kind == Value::Kind::text) {
    field = value->text;
  } else if (value != nullptr) {
    reject(key, fmt::format("must be text. Write {} = \"{}\", with the quotes", last_part(key), value->text));
  }
}

void Reader::read(const std::string& key, bool& field) {
  if (const auto index = choice(key, {"false", "true"})) {
    field = *index == 1;
  }
}

void Reader::read(const std::string& key, int& field, int least, int most) {
  if (const Value* value = find_single(key)) {
    if (const auto number = parse_integer(trim(value->text)); number && least <= *number && *number <= most) {
      field = static_cast<int>(*number);
    } else {
      reject(key, most == INT_MAX ? fmt::format("must be a whole number, at least {}", least)
                                  : fmt::format("must be a whole number from {} to {}", least, most));
    }
  }
}

void Reader::read(const std::string& key, Duration& field, Duration least) {
  if (const Value* value = find_single(key)) {
    const auto duration = parse_duration(value->text);
    take<Duration>(
        key, duration && *duration < least ? fail("must be at least {}", format_duration(least)) : duration,
        field);
  }
}

void Reader::read(const std::string& key, std::uint64_t& size) {
  if (const Value* value = find_single(key)) {
    take(key, parse_size(value->text), size);
  }
}

void Reader::read(const std::string& key, Path& field) {
  if (const Value* value = find_single(key)) {
    take(key, parse_path(value->text), field);
  }
}

void Reader::read(const std::string& key, DailyWindow& field) {
  if (const Value* value = find_single(key)) {
    take(key, parse_window(value->text), field);
  }
}

void Reader::read(const std::string& key, Strings& field) {
  if (const Value* value = find(key)) {
    field = value->kind == Value::Kind::list ? value->items : Strings{value->text};
  }
}

void Reader::read(const std::string& key, std::vector<Path>& field) {
  std::optional<Strings> texts;
  read(key, texts);
  if (texts) {
    field.clear();
    for (const std::string& text : *texts) {
      take(key, parse_path(text), field.emplace_back());
    }
  }
}

void Reader::read(const std::string& key, std::vector<Url>& field) {
  std::optional<Strings> texts;
  read(key, texts);
  if (!texts) {
    return;
  }
  std::vector<Url> urls;
  const std::string listed = join(*texts, ",");  // etcd's own comma-separated form works too
  for (const std::string_view text : split(listed, ',')) {
    const auto url = parse_url(text);
    if (!url) {
      reject(key, url.error().message);
      return;
    }
    if (!contains(urls, *url)) {
      urls.push_back(*url);
    }
  }
  field = urls;
}

void Reader::read(const std::string& table, std::map<std::string, std::string>& field) {
  open_tables_.insert(table);
  for (const auto& [key, value] : config_.settings) {
    if (key.starts_with(table + ".")) {
      known_.insert(key);
      field[key.substr(table.size() + 1)] =
          value.kind == Value::Kind::list ? join(value.items, ",") : value.text;
    }
  }
}

std::optional<std::size_t> Reader::choice(const std::string& key, const Strings& names) {
  const Value* value = find_single(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  const auto name = std::ranges::find(names, replace_all(lowercase(trim(value->text)), "_", "-"));
  if (name == names.end()) {
    reject(key, fmt::format("\"{}\" is not allowed. Choose one of: {}", value->text, join(names, ", ")));
    return std::nullopt;
  }
  return name - names.begin();
}

void Reader::read_word(const std::string& key, std::string& field, std::string_view punctuation) {
  std::string text = field;
  read(key, text);
  if (text == field) {
    return;
  }
  const std::string word(trim(text));
  const auto allowed = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || punctuation.contains(letter);
  };
  if (word.empty() || std::isalnum(static_cast<unsigned char>(word[0])) == 0 ||
      !std::ranges::all_of(word, allowed)) {
    reject(key,
           fmt::format("must begin with a letter or digit, and hold only those and \"{}\"", punctuation));
  } else {
    field = word;
  }
}

void Reader::read_command(const std::string& key, Strings& field) {
  if (const Value* value = find(key)) {
    field = value->kind == Value::Kind::list ? value->items : Strings{"/bin/sh", "-c", value->text};
  }
}

void Reader::reject(const std::string& key, std::string_view problem) {
  const bool unresolved =
      has(key) && (config_.settings.at(key).text + join(config_.settings.at(key).items, "")).contains("${");
  problems_.push_back(one_line(fmt::format("{}: {}{}", config_.where(key), problem,
                                           unresolved ? " (${NAME} needs parameters.files)" : "")));
}

Result<> Reader::finish() {
  const Strings known = known_keys();
  for (const auto& [key, value] : config_.settings) {
    if (known_.contains(key)) {
      continue;
    }
    auto meant = closest(key, known);
    const auto elsewhere = std::ranges::find(known, last_part(key), last_part);
    if (elsewhere != known.end() && (!meant || std::ranges::count(known, last_part(key), last_part) == 1)) {
      meant = *elsewhere;
    }
    reject(key, meant ? fmt::format("unknown key. Did you mean {}?", *meant) : "unknown key. Remove it");
  }
  if (!problems_.empty()) {
    return fail("{}", join(problems_, "\n"));
  }
  return {};
}

}  // namespace etcd_agent::config
