#include "etcd_agent/base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "etcd_agent/base/text.hpp"

namespace etcd_agent {
namespace {

struct Unit {
  std::string_view spellings;
  double scale;
};

constexpr std::array time_units{
    Unit{"ms msec millisecond milliseconds", 1},
    Unit{"s sec secs second seconds", 1e3},
    Unit{"m min mins minute minutes", 60e3},
    Unit{"h hr hrs hour hours", 3600e3},
    Unit{"d day days", 86400e3},
    Unit{"w week weeks", 7 * 86400e3},
};

constexpr std::array size_units{
    Unit{"b byte bytes", 1},
    Unit{"k ki kib", KiB},
    Unit{"m mi mib", MiB},
    Unit{"g gi gib", GiB},
    Unit{"t ti tib", 1024 * GiB},
    Unit{"kb", 1e3},
    Unit{"mb", 1e6},
    Unit{"gb", 1e9},
    Unit{"tb", 1e12},
};

// The sum of a run of numbers that each have a unit.
std::optional<double> add_quantities(std::string_view text, std::span<const Unit> units) {
  double total = 0;
  do {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc() || !std::isfinite(number) || number < 0) {
      return std::nullopt;
    }
    text = trim({end, text.end()});
    const std::string_view spelling = text.substr(0, text.find_first_of(" 0123456789"));
    const auto unit = std::ranges::find_if(
        units, [&](const Unit& candidate) { return contains(words(candidate.spellings), spelling); });
    if (unit == units.end()) {
      return std::nullopt;
    }
    total += number * unit->scale;
    text = trim(text.substr(spelling.size()));
  } while (!text.empty());
  return total;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  constexpr double century = 100 * 365 * 86400e3;
  const std::string plain = lowercase(trim(text));
  const auto total = plain == "0" ? 0.0 : add_quantities(plain, time_units);
  if (!total || *total > century) {
    return fail(R"("{}" is not a duration. Write it like "500ms", "5s" or "1h 30m")", text);
  }
  return Duration(std::llround(*total));
}

Result<std::uint64_t> parse_size(std::string_view text) {
  constexpr double exabyte = 1e18;
  const std::string plain = lowercase(trim(text));
  const auto total = add_quantities(parse_integer(plain) ? plain + "b" : plain, size_units);
  if (!total || *total > exabyte) {
    return fail(R"("{}" is not a size. Write it like "512MiB" or "4GiB")", text);
  }
  return static_cast<std::uint64_t>(std::llround(*total));
}

std::string format_duration(Duration duration) {
  if (duration < 1s) {
    return fmt::format("{}ms", duration.count());
  }
  if (duration < 10s) {
    return fmt::format("{:.2g}s", static_cast<double>(duration.count()) / 1000);
  }
  const auto pair = [&](Duration large, char large_name, Duration small, char small_name) {
    const auto rest = duration % large / small;
    return fmt::format("{}{}", duration / large, large_name) +
           (rest == 0 ? "" : fmt::format(" {}{}", rest, small_name));
  };
  if (duration < 1min) {
    return fmt::format("{}s", duration / 1s);
  }
  if (duration < 1h) {
    return pair(1min, 'm', 1s, 's');
  }
  return duration < 24h ? pair(1h, 'h', 1min, 'm') : pair(24h, 'd', 1h, 'h');
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < KiB) {
    return fmt::format("{} B", bytes);
  }
  constexpr std::array names{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / KiB;
  std::size_t step = 0;
  for (; amount >= KiB && step + 1 < names.size(); ++step) {
    amount /= KiB;
  }
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 1 : 0, names[step]);
}

}  // namespace etcd_agent
