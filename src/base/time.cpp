#include "etcd_agent/base/time.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <ctime>
#include <optional>
#include <set>

#include "etcd_agent/base/text.hpp"
#include "etcd_agent/base/units.hpp"

namespace etcd_agent {
namespace {

std::time_t to_seconds(WallTime time) {
  // to_time_t counts in nanoseconds, which overflow in 2262.
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::tm local_fields(WallTime time) {
  const std::time_t seconds = to_seconds(time);
  std::tm fields{};
  ::localtime_r(&seconds, &fields);
  return fields;
}

// Consumes the first of `formats` that matches the start of `text`.
bool take_fields(std::string& text, std::initializer_list<const char*> formats, std::tm& fields) {
  for (const char* format : formats) {
    std::tm read = fields;
    if (const char* rest = ::strptime(text.c_str(), format, &read)) {
      text = std::string(rest);
      fields = read;
      return true;
    }
  }
  return false;
}

Duration take_fraction(std::string& text) {
  if (!text.starts_with('.') && !text.starts_with(',')) {
    return {};
  }
  const std::size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
  const std::string thousandths = (text.substr(1, end - 1) + "000").substr(0, 3);
  text.erase(0, end);
  return Duration(parse_integer(thousandths).value_or(0));
}

// None for a date or time that does not exist; two for the hour that repeats when the clocks go back.
std::set<std::time_t> moments_of(const std::tm& fields, std::optional<long> utc_offset) {
  std::set<std::time_t> moments;
  for (const int summer_time : {0, 1}) {
    std::tm normal = fields;
    normal.tm_isdst = summer_time;
    const std::time_t moment = utc_offset ? ::timegm(&normal) - *utc_offset : std::mktime(&normal);
    if (normal.tm_mday == fields.tm_mday && normal.tm_hour == fields.tm_hour &&
        normal.tm_min == fields.tm_min) {
      moments.insert(moment);
    }
  }
  return moments;
}

}  // namespace

Instant now() { return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now()); }

WallTime wall_now() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

int poll_timeout(Instant deadline) {
  return static_cast<int>(std::clamp<Duration::rep>((deadline - now()).count(), 0, INT_MAX));
}

std::string format_time(WallTime time) {
  const std::time_t seconds = to_seconds(time);
  std::tm fields{};
  ::gmtime_r(&seconds, &fields);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &fields)};
}

Result<WallTime> parse_time(std::string_view text, WallTime present) {
  std::string rest = lowercase(trim(text));
  if (rest.ends_with("ago")) {
    return present - TRY(parse_duration(rest.substr(0, rest.size() - 3)));
  }
  if (rest.starts_with('@')) {
    if (const auto seconds = parse_integer(rest.substr(1));
        seconds && *seconds >= 0 && *seconds < (1LL << 33)) {
      return WallTime(std::chrono::seconds(*seconds));
    }
  }
  std::tm fields = local_fields(present);
  fields.tm_sec = 0;
  take_fields(rest, {"%Y-%m-%dt", "%Y-%m-%d ", "%Y/%m/%d "}, fields);
  const bool has_time = take_fields(rest, {"%H:%M:%S", "%H:%M"}, fields);
  const Duration fraction = take_fraction(rest);

  std::optional<long> utc_offset;
  rest = std::string(trim(rest));
  if (std::tm zone{}; take_fields(rest, {"z", "utc", "gmt", "%z"}, zone)) {
    utc_offset = zone.tm_gmtoff;
  }
  constexpr int earliest_year = 70;  // tm_year; a smaller one is a day or month written first
  if (!has_time || !rest.empty() || fields.tm_year < earliest_year) {
    return fail(R"("{}" is not a time. Write it like 2027-01-02T15:04:05Z, "2027-01-02 15:04" or "10m ago")",
                text);
  }
  const auto moments = moments_of(fields, utc_offset);
  if (moments.empty()) {
    return fail("\"{}\" is not on the calendar", text);
  }
  if (moments.size() > 1) {
    return fail("\"{}\" came twice, because the clocks went back. Add the zone, like +02:00", text);
  }
  return WallTime(std::chrono::seconds(*moments.begin())) + fraction;
}

bool DailyWindow::contains(WallTime time) const {
  const std::tm fields = local_fields(time);
  const auto minute = std::chrono::hours(fields.tm_hour) + std::chrono::minutes(fields.tm_min);
  return opens < closes ? opens <= minute && minute < closes : opens <= minute || minute < closes;
}

Result<DailyWindow> parse_window(std::string_view text) {
  std::string rest(trim(text));
  std::tm opens{};
  std::tm closes{};
  if (!take_fields(rest, {"%H:%M -"}, opens) || !take_fields(rest, {" %H:%M", " 24:00"}, closes) ||
      !rest.empty()) {
    return fail(R"("{}" is not a time window. Write it like "22:00-04:00")", text);
  }
  const auto minute = [](const std::tm& at) { return std::chrono::minutes((at.tm_hour * 60) + at.tm_min); };
  return DailyWindow{.opens = minute(opens), .closes = minute(closes)};
}

}  // namespace etcd_agent
