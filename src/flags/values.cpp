#include "values.hpp"

#include <array>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent::flags {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> keywords{{
    {"auth-token", "simple jwt"},
    {"auto-compaction-mode", "periodic revision"},
    {"log-format", "json console"},
    {"log-level", "debug info warn error dpanic panic fatal"},
    {"logger", "zap capnslog"},
    {"tls-max-version", "TLS1.2 TLS1.3"},
    {"tls-min-version", "TLS1.2 TLS1.3"},
}};

// Options may follow the keyword, as in "jwt,sign-method=RS256".
Result<std::string> keyword_among(std::string_view allowed, const std::string& value) {
  const std::size_t end = std::min(value.find(','), value.size());
  for (const std::string_view keyword : words(allowed)) {
    if (lowercase(keyword) == lowercase(trim(value.substr(0, end)))) {
      return std::string(keyword) + value.substr(end);
    }
  }
  return fail("\"{}\" is not allowed. Choose one of: {}", one_line(value.substr(0, end)),
              replace_all(std::string(allowed), " ", ", "));
}

bool is_go_duration(std::string text) {
  if (text.contains(' ') || text.find_first_of("0123456789.") != 0 ||
      text.find_last_of("smh") + 1 != text.size()) {
    return false;
  }
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("0123456789.").contains(letter); }, ' ');
  return std::ranges::all_of(words(text),
                             [](std::string_view unit) { return contains(words("ns us ms s m h"), unit); });
}

// A count of hours or revisions, or a duration. Go knows no days, and allows no spaces.
Result<std::string> retention(const std::string& value) {
  if (parse_integer(value) || is_go_duration(value)) {
    return value;
  }
  const Duration duration = TRY(parse_duration(value));
  return fmt::format("{}s", std::chrono::ceil<std::chrono::seconds>(duration).count());
}

Result<std::string> cipher_suites(const std::string& value) {
  Strings suites;
  for (const std::string_view typed : split(value, ',')) {
    if (!suites.emplace_back(trim(typed)).starts_with("TLS_")) {
      return fail("\"{}\" is no cipher suite. Use Go's names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
                  one_line(typed));
    }
  }
  return join(suites, ",");
}

}  // namespace

Result<std::string> value_for_etcd(std::string_view name, const std::string& value) {
  constexpr std::int64_t longest_election = 50'000;
  if (name == "quota-backend-bytes" || name == "max-request-bytes") {
    return std::to_string(TRY(parse_size(value)));
  }
  if (value.empty()) {
    return value;
  }
  for (const auto& [flag, allowed] : keywords) {
    if (flag == name) {
      return keyword_among(allowed, value);
    }
  }
  if (name == "election-timeout" || name == "heartbeat-interval") {
    if (const auto number = parse_integer(value); !number || *number < 1 || *number > longest_election) {
      return fail("must be a whole number of milliseconds, from 1 to {}", longest_election);
    }
  }
  if (name == "auto-compaction-retention") {
    return retention(value);
  }
  if (name == "cipher-suites") {
    return cipher_suites(value);
  }
  // etcd takes any other spelling of these for the default, without a word.
  return name == "metrics" || name.ends_with("freelist-type") ? lowercase(trim(value)) : value;
}

}  // namespace etcd_agent::flags
