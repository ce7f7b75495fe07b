#include "etcd_agent/doctor/overview.hpp"

#include <array>

#include "chains.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/certs/survey.hpp"
#include "etcd_agent/control/status.hpp"
#include "etcd_agent/datadir/memory.hpp"
#include "etcd_agent/operations/defrag.hpp"

namespace etcd_agent::doctor {
namespace {

// Other lines follow in the order that they came.
constexpr auto line_order =
    std::to_array<std::string_view>({"etcd", "probes", "operation", "role", "goal", "volume", "DRBD", "data",
                                     "space", "defrag", "backup", "off-site", "verified", "tls"});

// Empty if any part of the path is missing, or the value is null.
template <class T>
std::optional<T> field(const Json& report, const char* path) {
  const Json::json_pointer pointer(path);
  const auto value = report.contains(pointer) ? convert_json<T>(report.at(pointer)) : fail("absent");
  return value ? std::optional(*value) : std::nullopt;
}

// "3m 10s ago", "in 364d 23h".
std::string age_of(const Json& report, const char* path) {
  const auto time = parse_time(field<std::string>(report, path).value_or(""), {});
  if (!time) {
    return "";
  }
  const Duration age = std::chrono::duration_cast<std::chrono::seconds>(wall_now() - *time);
  return age == 0s ? "just now" : age > 0s ? format_duration(age) + " ago" : "in " + format_duration(-age);
}

std::string version_line(const Json& report) {
  const auto version = field<std::string>(report, "/data_version");
  return report.value("pid", Json()).is_null() && version
             ? fmt::format("not running; {} last served here", *version)
             : "";
}

std::string volume_line(const Json& report) {
  const auto path = field<std::string>(report, "/volume/path");
  const auto mounted = field<bool>(report, "/volume/mounted");
  if (!path) {
    return "";
  }
  std::string line = *path + (!mounted ? ", a plain directory" : *mounted ? "" : " is not mounted");
  if (mounted.value_or(false)) {
    line += fmt::format(" on {} ({}{})", field<std::string>(report, "/volume/source").value_or(""),
                        field<std::string>(report, "/volume/filesystem").value_or(""),
                        field<bool>(report, "/volume/read_only").value_or(false) ? ", read-only" : "");
  }
  if (const auto free = field<std::uint64_t>(report, "/space/volume_free")) {
    line += fmt::format(", {} free", format_size(*free));
  }
  return line;
}

std::string space_line(const Json& report) {
  const auto size = field<std::uint64_t>(report, "/space/db_size");
  const auto quota = field<std::uint64_t>(report, "/space/quota").value_or(0);
  if (!size) {
    return "";
  }
  return fmt::format(
      "{}{}, {} in use", format_size(*size),
      quota == 0 ? " with no quota" : fmt::format(" of {} ({}%)", format_size(quota), *size * 100 / quota),
      format_size(field<std::uint64_t>(report, "/space/db_in_use").value_or(0)));
}

std::string probes_line(const Json& report) {
  Strings parts;
  const Json probes = report.value("probes", Json::object());
  for (const auto& [name, probe] : probes.items()) {
    parts.push_back(fmt::format("{} {} in {:.1f} ms", name, probe.value("ok", false) ? "passed" : "failed",
                                probe.value("latency_seconds", 0.0) * 1000));
  }
  return join(parts, "; ");
}

std::string backup_line(const Json& report) {
  const Json backup = report.value("last_backup", Json());
  const auto revision = field<std::int64_t>(backup, "/revision");
  if (!revision) {
    return "";
  }
  const auto bytes = field<std::uint64_t>(report, "/backup/bytes").value_or(0);
  return fmt::format("revision {} saved {}; full snapshot {}{}", *revision, age_of(backup, "/saved_at"),
                     age_of(backup, "/full_at"),
                     bytes > 0 ? fmt::format("; {} in all", format_size(bytes)) : "");
}

std::string verified_line(const Json& report) {
  Strings parts;
  if (field<bool>(report, "/verify/data/ok").value_or(false)) {
    parts.push_back("the data " + age_of(report, "/verify/data/time"));
  }
  if (field<bool>(report, "/verify/drill/ok").value_or(false)) {
    parts.push_back("a restore " + age_of(report, "/verify/drill/time"));
  }
  return join(parts, "; ");
}

std::string tls_line(const Json& report) {
  const std::string expiry = age_of(report, "/tls/expires");
  const std::string renewal = age_of(report, "/tls/renews");
  if (expiry.empty()) {
    return "";
  }
  return fmt::format("{} {} {}{}", Path(field<std::string>(report, "/tls/file").value_or("")).filename(),
                     expiry.starts_with("in ") ? "expires" : "expired", expiry,
                     renewal.empty() ? "" : "; renewal is due " + renewal);
}

Json last_backup(const Json& report, const config::Config& config) {
  if (field<std::int64_t>(report, "/backup/revision")) {
    const Json& live = report.at("backup");
    return {{"revision", live.at("revision")},
            {"saved_at", live.at("saved_at")},
            {"full_at", live.at("full_at")}};
  }
  const auto chains = chains_if_at_hand(config.backup.dir);
  if (chains.empty()) {
    return {};
  }
  return {{"revision", chains.back().last_revision()},
          {"saved_at", format_time(chains.back().last_time())},
          {"full_at", format_time(chains.back().full.time)}};
}

void stand_in_for_daemon(Json& report, const config::Config& config) {
  control::describe_configuration(report, config);
  if (!config::load_accepted(config.site.state_dir)) {
    report["warnings"].push_back(fmt::format(
        "nothing is installed yet, so these lines only show what {} says. Run `etcd-agent install`",
        config.file));
  }
  const control::Records records = control::Runtime(config.site).read();
  if (const auto& started = records.launch.started; started && records.serving()) {
    if (const auto status = client::Etcd(started->endpoint).status(1s)) {
      const policy::SpaceUsage usage = operations::space_usage(*status, *started);
      report["space"] = {{"db_size", usage.size}, {"db_in_use", usage.in_use}, {"quota", usage.quota}};
    }
  }
  const certs::Survey survey = certs::survey(config);
  if (!survey.entries.empty()) {
    const certs::Entry& first = *std::ranges::min_element(survey.entries, {}, &certs::Entry::expires);
    report["tls"] = {
        {"expires", format_time(first.expires)}, {"file", first.file.native()}, {"renews", nullptr}};
  }
  if (!survey.problems.empty()) {
    report["warnings"].push_back(survey.problems.front().text);
  }
}

}  // namespace

void complete_status(Json& report, const config::Config& config) {
  if (!report.value("daemon", true)) {
    stand_in_for_daemon(report, config);
  }
  report["last_backup"] = last_backup(report, config);
  report["data_version"] =
      datadir::read_memory(config.site.state_dir).value_or(datadir::HostMemory{}).data_version;
}

std::string status_text(const Json& report) {
  std::vector<std::pair<std::string, std::string>> rows{
      {"etcd", version_line(report)},  {"volume", volume_line(report)},     {"space", space_line(report)},
      {"backup", backup_line(report)}, {"verified", verified_line(report)}, {"tls", tls_line(report)}};
  rows.emplace_back("probes", probes_line(report));
  for (const Json& line : report.value("lines", Json::array())) {
    rows.emplace_back(line.at(0), line.at(1));
  }
  std::erase_if(rows, [](const auto& row) { return row.second.empty(); });
  std::ranges::stable_sort(rows, {},
                           [](const auto& row) { return std::ranges::find(line_order, row.first); });
  for (const std::string& warning : report.value("warnings", Strings())) {
    rows.emplace_back("warning", warning);
  }
  const policy::Status status = control::status_in(report);
  Strings text{fmt::format("{}: {}", policy::name_of(status.state), one_line(status.reason))};
  for (const auto& [label, value] : rows) {
    text.push_back(fmt::format("  {:<13}{}", label, one_line(value)));
  }
  return join(text, "\n");
}

}  // namespace etcd_agent::doctor
