#include "metrics.hpp"

#include <array>

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/text.hpp"
#include "etcd_agent/policy/restart.hpp"
#include "etcd_agent/policy/state.hpp"

namespace etcd_agent::daemon {
namespace {

// How a value of the status becomes a number.
enum class Reading : std::uint8_t { number, time, length, equals };

struct Metric {
  std::string_view name;
  std::string_view help;
  // A path in the status. A part like {probe} stands for each key or named item there, and becomes a label.
  std::string_view source;
  Reading reading = Reading::number;
  std::string_view expected;  // for Reading::equals
};

constexpr auto metric_table = std::to_array<Metric>({
    {"wanted", "Whether etcd should be running on this host.", "goal", Reading::equals, "run"},
    {"paused", "Whether automatic actions are suspended.", "paused"},
    {"warnings", "How many warnings the status shows.", "warnings", Reading::length},
    {"etcd_start_time_seconds", "When etcd was last started.", "started_at", Reading::time},
    {"restarts_total", "Restarts of etcd since boot.", "restarts_by_cause/{cause}"},
    {"probe_latency_seconds", "How long the last probe took.", "probes/{probe}/latency_seconds"},
    {"probe_success", "Whether the last probe succeeded.", "probes/{probe}/ok"},
    {"revision", "etcd's revision at the last liveness probe.", "revision"},
    {"backup_lag_revisions", "How many revisions are not yet backed up.", "backup/lag"},
    {"backup_failing", "Whether backups are failing.", "backup/state", Reading::equals, "failing"},
    {"backup_revision", "The last revision that is backed up.", "backup/revision"},
    {"backup_saved_time_seconds", "When the last change was backed up.", "backup/saved_at", Reading::time},
    {"backup_full_time_seconds", "When the last full snapshot was taken.", "backup/full_at", Reading::time},
    {"backup_size_bytes", "The size of all local backups.", "backup/bytes"},
    {"drill_time_seconds", "When the last restore drill ran.", "verify/drill/time", Reading::time},
    {"drill_success", "Whether the last restore drill succeeded.", "verify/drill/ok"},
    {"verify_time_seconds", "When the data was last verified.", "verify/data/time", Reading::time},
    {"verify_success", "Whether the last verification found the data sound.", "verify/data/ok"},
    {"offsite_lag_seconds", "How far the off-site copy is behind.", "offsite/lag_seconds"},
    {"db_size_bytes", "The size of the database file.", "space/db_size"},
    {"db_in_use_bytes", "The part of the database file that holds data.", "space/db_in_use"},
    {"db_quota_bytes", "The size at which etcd refuses writes.", "space/quota"},
    {"volume_size_bytes", "The size of the data's filesystem.", "space/volume_size"},
    {"volume_free_bytes", "The free space on the data's filesystem.", "space/volume_free"},
    {"drbd_primary", "Whether DRBD is Primary here.", "drbd/role", Reading::equals, "Primary"},
    {"drbd_redundant", "Whether DRBD has two current copies.", "drbd/redundant"},
    {"drbd_resyncing", "Whether DRBD is resyncing.", "drbd/resyncing"},
    {"drbd_suspended", "Whether DRBD has suspended I/O.", "drbd/suspended"},
    {"certificate_expiry_time_seconds", "When the first certificate expires.", "tls/expires", Reading::time},
    {"cluster_takes_backups", "Whether this member is the one that takes backups.", "cluster/takes_backups"},
    {"member_healthy", "Whether a member answers and keeps up.", "cluster/members/{member}/healthy"},
    {"member_lag_entries", "How many raft entries a member is behind.", "cluster/members/{member}/lag"},
    {"hook_failures_total", "Hooks that failed.", "hooks/{hook}/failures"},
});

std::string metric_label(std::string_view name, const std::string& value) {
  return fmt::format("{}=\"{}\"", name,
                     replace_all(replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n"));
}

std::optional<double> metric_value(const Metric& metric, const Json& value) {
  if (metric.reading == Reading::length && value.is_array()) {
    return value.size();
  }
  if (metric.reading == Reading::equals && value.is_string()) {
    return value.get<std::string>() == metric.expected ? 1 : 0;
  }
  if (metric.reading == Reading::time && value.is_string()) {
    const auto time = parse_time(value.get<std::string>(), {});
    return time ? std::optional(std::chrono::duration<double>(time->time_since_epoch()).count())
                : std::nullopt;
  }
  if (value.is_boolean()) {
    return value.get<bool>() ? 1 : 0;
  }
  if (value.is_number()) {
    return value.get<double>();
  }
  return std::nullopt;
}

// Each is what follows the metric's name on one line.
void gather_samples(const Metric& metric, const Json& at, std::span<const std::string_view> path,
                    const std::string& label, Strings& samples) {
  if (path.empty()) {
    if (const auto value = metric_value(metric, at)) {
      samples.push_back(fmt::format("{} {}", label, *value));
    }
    return;
  }
  if (!at.is_structured()) {
    return;
  }
  const std::string_view part = path.front();
  for (const auto& [key, inner] : at.items()) {
    if (part.starts_with('{')) {
      // A member has no name until it first starts.
      const std::string name = at.is_array() && inner.is_object() ? inner.value("name", "") : "";
      const std::string named = metric_label(part.substr(1, part.size() - 2), name.empty() ? key : name);
      gather_samples(metric, inner, path.subspan(1), "{" + named + "}", samples);
    } else if (key == part) {
      gather_samples(metric, inner, path.subspan(1), label, samples);
    }
  }
}

std::string metric_family(std::string_view name, std::string_view help, const Strings& samples) {
  std::string text = fmt::format("# HELP etcd_agent_{0} {1}\n# TYPE etcd_agent_{0} {2}\n", name, help,
                                 name.ends_with("_total") ? "counter" : "gauge");
  for (const std::string& sample : samples) {
    text += fmt::format("etcd_agent_{}{}\n", name, sample);
  }
  return samples.empty() ? "" : text;
}

}  // namespace

std::string metrics_text(Json status) {
  // Prometheus sees no increase in a counter that first appears as 1.
  for (const auto cause :
       {policy::Cause::planned, policy::Cause::hang, policy::Cause::crash, policy::Cause::clean_exit}) {
    status["restarts_by_cause"].emplace(name_of(cause), 0);
  }
  const Json::json_pointer backed_up("/backup/revision");
  if (status.contains("revision") && status.contains(backed_up) && status[backed_up].is_number()) {
    // Capture hears of a change before the next probe does.
    const auto lag = status["revision"].get<std::int64_t>() - status[backed_up].get<std::int64_t>();
    status["backup"]["lag"] = std::max<std::int64_t>(lag, 0);
  }
  const std::string versions =
      fmt::format("{{{},{}}} 1", metric_label("version", std::string(agent_version())),
                  metric_label("etcd_version", status.value("version", "")));
  std::string text = metric_family("info", "The releases of the agent and of etcd.", {versions});

  Strings states;
  for (const policy::StateRow& row : policy::state_table) {
    states.push_back(fmt::format("{{state=\"{}\"}} {:d}", row.name, status.value("state", "") == row.name));
  }
  text += metric_family("state", "1 for the state that etcd is in.", states);

  for (const Metric& metric : metric_table) {
    Strings samples;
    gather_samples(metric, status, split(metric.source, '/'), "", samples);
    text += metric_family(metric.name, metric.help, samples);
  }
  return text;
}

}  // namespace etcd_agent::daemon
