#include "redaction.hpp"

#include <array>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::doctor {
namespace {

constexpr std::string_view hidden = "[hidden]";
constexpr std::size_t shortest_secret = 6;

// Any other table, such as hooks, ready and proxy, is hidden whole.
constexpr std::array public_tables{"agent.", "auth.",    "backup.",  "cluster.", "data.",    "etcd.",
                                   "http.",  "metrics.", "offsite.", "probes.",  "repair.",  "restart.",
                                   "role.",  "service.", "space.",   "tls.",     "upgrade.", "verify."};
constexpr std::array private_parts{".command",  "_maintenance", ".environment.", ".magnum.",
                                   ".options.", ".endpoint",    ".remote"};
constexpr std::array secret_files{"auth.password_file", "offsite.credentials", "offsite.passphrase_file",
                                  "offsite.rclone_config"};

// After these words a message quotes a hook, a probe's or the HA manager's command, rclone, a signer or etcd.
constexpr std::array quoting_phrases{
    " failed:", "failing:",      "not arrived:",     "cannot signal",    "cannot get", "cannot renew",
    "renewed:", "not accepted:", "may hold backups", "off-site backup:", "panic:",     "fatal error:"};

bool is_public(const std::string& key, const config::Value& value) {
  if (key.starts_with("etcd.flags.")) {  // any flag may be there, so the value decides
    return value.kind == config::Value::Kind::boolean || parse_integer(value.text) ||
           parse_duration(value.text);
  }
  const bool is_probe_path = key.starts_with("probes.") && key.ends_with(".http");
  return std::ranges::any_of(public_tables, [&](const char* table) { return key.starts_with(table); }) &&
         std::ranges::none_of(private_parts, [&](const char* part) { return key.contains(part); }) &&
         !is_probe_path;
}

// Hides what lies between each `opening` and the `closing` after it, or the end.
std::string hide_between(std::string text, std::string_view opening, std::string_view closing) {
  for (std::size_t at = text.find(opening); at != std::string::npos;) {
    const std::size_t from = at + opening.size();
    text.replace(from, std::min(text.find(closing, from), text.size()) - from, hidden);
    at = text.find(opening, from + hidden.size() + closing.size());
  }
  return text;
}

// Of each URL, the scheme, host and port stay.
std::string without_url_secrets(std::string text) {
  for (std::size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
    const std::size_t from = at + 3;
    const std::string rest =
        text.substr(from, std::min(text.find_first_of(" \t\n\"", from), text.size()) - from);
    const std::size_t host = rest.rfind('@') + 1;
    const std::size_t path = std::min(rest.find_first_of("/?#", host), rest.size());
    text.replace(from, rest.size(),
                 rest.substr(host, path - host) + (path < rest.size() ? "/" + std::string(hidden) : ""));
  }
  return text;
}

// From the first quotation mark to the last, since what is quoted may hold more of them.
std::string without_quotations(std::string text) {
  if (const std::size_t first = text.find('"'); first != std::string::npos) {
    const std::size_t last = text.rfind('"');
    text.replace(first, last == first ? std::string::npos : last - first + 1, hidden);
  }
  return text;
}

}  // namespace

std::string public_settings(const config::Settings& settings) {
  std::string text;
  for (const auto& [key, value] : settings) {
    const std::string shown = value.kind == config::Value::Kind::list ? json_text(value.items) : value.text;
    text += fmt::format("{} = {}\n", one_line(key),
                        is_public(key, value) ? one_line(without_url_secrets(shown)) : std::string(hidden));
  }
  return text;
}

// A complaint about a setting begins with its file and line, and may quote its value.
Redactor::Redactor(const Path& config_file) : phrases_(quoting_phrases.begin(), quoting_phrases.end()) {
  phrases_.insert({config_file.filename().native() + ":", ".toml:", ".TOML:"});
}

void Redactor::learn(const config::Settings& settings) {
  const std::string known_to_all = public_settings(settings);
  for (const auto& [key, value] : settings) {
    if (contains(secret_files, std::string_view(key))) {
      learn_words(read_file(value.text).value_or(""), known_to_all);
    } else if (!is_public(key, value)) {
      learn_words(value.text + "\n" + join(value.items, "\n"), known_to_all);
    }
  }
}

// A message may hold a whole line, or just the token or password in it.
void Redactor::learn_words(std::string_view text, std::string_view known_to_all) {
  std::string spaced(text);
  std::ranges::replace_if(
      spaced, [](char letter) { return std::string_view("=:,;@?&/\"'").contains(letter); }, ' ');
  for (const auto& pieces : {lines(text), words(text), words(spaced)}) {
    for (const std::string_view piece : pieces) {
      if (trim(piece).size() >= shortest_secret && !known_to_all.contains(trim(piece))) {
        secrets_.emplace(trim(piece));
      }
    }
  }
}

std::string Redactor::message(std::string_view text) const {
  std::string result(text);
  if (result.contains(" at revision ")) {
    result = hide_between(std::move(result), "key ", " at revision ");
  }
  for (const std::string& phrase : phrases_) {
    if (const std::size_t at = result.find(phrase); at != std::string::npos) {
      const std::size_t after_line_number = result.find_first_not_of("0123456789", at + phrase.size());
      result = fmt::format("{} {}", result.substr(0, after_line_number), hidden);
    }
  }
  result = without_quotations(without_url_secrets(hide_between(std::move(result), "-----BEGIN", "-----END")));
  // The longest first, or a short one would leave the rest of a longer one that holds it.
  Strings secrets(secrets_.begin(), secrets_.end());
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  for (const std::string& secret : secrets) {
    result = replace_all(std::move(result), secret, hidden);
  }
  return result;
}

Json Redactor::document(Json value) const {
  if (value.is_string()) {
    return message(value.get<std::string>());
  }
  if (!value.is_structured()) {
    return value;
  }
  for (const auto& [key, inner] : value.items()) {
    const bool is_quotation = inner.is_string() && (key.ends_with("error") || key == "problem");
    inner = is_quotation ? Json(hidden) : document(std::move(inner));
  }
  return value;
}

std::string Redactor::etcd_log(std::string_view text) const {
  constexpr std::array kept_texts{"level", "ts", "caller", "msg", "error", "took", "expected-duration"};
  std::string result;
  for (const std::string_view line : lines(text)) {
    const Json entry = line.starts_with('{') ? parse_json(line).value_or(Json()) : Json();
    if (!entry.is_object() || !entry.contains("level")) {
      continue;
    }
    Json kept = Json::object();
    for (const auto& [key, value] : entry.items()) {
      if (value.is_number() || value.is_boolean()) {
        kept[key] = value;
      } else if (value.is_string() && contains(kept_texts, std::string_view(key))) {
        kept[key] = message(value.get<std::string>());
      }
    }
    result += json_text(kept) + "\n";
  }
  return result;
}

}  // namespace etcd_agent::doctor
