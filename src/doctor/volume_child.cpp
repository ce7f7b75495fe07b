// Both ends of the child that looks at the volume. Its output goes to memory files and it inherits no
// descriptor, so one that is stuck on the disk keeps no reader of doctor's own output waiting.
#include <unistd.h>

#include <array>
#include <span>
#include <thread>

#include "checks.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/host/child.hpp"

namespace etcd_agent::doctor {
namespace {

constexpr Duration longest_disk_wait = 10s;
constexpr Duration longest_examination = 5min;
constexpr Duration time_to_unmount = 5s;

struct VolumeCheck {
  std::string_view name;
  Findings (*examine)(const Volume&);
  std::string_view usual_next;
};

constexpr std::array disk_checks{
    VolumeCheck{"space", examine_space, "etcd-agent clean"},
    VolumeCheck{"fsync", examine_fsync, "dmesg --level=err,crit"},
};

constexpr std::array data_checks{
    VolumeCheck{"other etcds", examine_other_etcds, "pgrep -a etcd"},
    VolumeCheck{"data", examine_data, "etcd-agent verify"},
};

Result<> print_findings(const std::vector<Finding>& findings) {
  for (const Finding& each : findings) {
    const Json line = Json::array({each.grade, each.text, each.check, each.cause, each.next});
    TRY(write_all(STDOUT_FILENO, json_text(line) + "\n"));
  }
  return {};
}

Result<> run_checks(std::span<const VolumeCheck> checks, const Volume& volume) {
  for (const VolumeCheck& check : checks) {
    TRY(print_findings(completed(check.name, check.usual_next, check.examine(volume))));
  }
  return {};
}

std::vector<Finding> findings_in(std::string_view output) {
  std::vector<Finding> findings;
  for (const std::string_view line : lines(output)) {
    if (const Json fields = parse_json(line).value_or(Json()); fields.is_array() && fields.size() == 5) {
      findings.push_back({fields[0], fields[1], fields[2], fields[3], fields[4]});
    }
  }
  return findings;
}

// Slow is not stalled: a child that reads a large db from a slow disk uses some CPU all along.
bool waits_in_vain(const host::Child& child, Instant deadline) {
  Duration on_cpu{};
  for (Instant moved = now(); now() < deadline && !wait_readable(child.fd(), now() + 100ms);) {
    const host::Activity activity = host::sample_activity(child.pid());
    if (std::exchange(on_cpu, activity.on_cpu) != activity.on_cpu || !activity.in_disk_wait) {
      moved = now();
    } else if (now() - moved >= longest_disk_wait) {
      return true;
    }
  }
  return false;
}

// A manager unmounts straight after its stop, and no stop would follow to end a child that began in between.
void let_manager_unmount(const control::Records& records) {
  const bool by_manager =
      records.goal.by == control::Asker::manager || records.goal.by == control::Asker::systemctl;
  if (records.goal.want == policy::Goal::stop && by_manager) {
    std::this_thread::sleep_for(records.launch.since + time_to_unmount - now());
  }
}

Findings overtaken_by_stop() {
  return fault({.cause = "interrupted", .next = "etcd-agent doctor", .grade = Grade::warning},
               "a stop came during the examination, so the volume was let go");
}

}  // namespace

Fault stalled_disk(const config::Config& config) {
  return {.cause = "disk-stalled",
          .next = config.data.volume == config::Volume::drbd
                      ? "drbdadm status"
                      : "fsfreeze --unfreeze " + as_typed(config.data.base_dir)};
}

std::vector<Finding> examine_volume(const Request& request, const config::Config& config,
                                    std::int64_t goal_serial) {
  const auto own = [](const Findings& findings) {
    return completed("volume", "etcd-agent verify", findings);
  };
  const control::Runtime runtime(config.site);
  if (config.data.volume != config::Volume::none && datadir::check_volume(config.data)) {
    let_manager_unmount(runtime.read());
  }
  if (!datadir::check_volume(config.data)) {
    return {};
  }
  host::Command command{.arguments = {host::agent_program(), "--config", request.config_file, "--instance",
                                      request.instance, "examine-volume", std::to_string(goal_serial)}};
  if (request.quick) {
    command.arguments.emplace_back("--quick");
  }
  auto child = host::CapturedChild::spawn(command);
  if (!child) {
    return own(std::unexpected(child.error()));
  }
  const bool stalled = waits_in_vain(child->child(), now() + longest_examination);
  const host::Finished finished = child->finish(now());
  std::vector<Finding> findings = findings_in(finished.output);
  Findings ending;
  // Only the thorough look uses the backup disk as well.
  const auto volume_answers = [&] {
    Request quick = request;
    quick.quick = true;
    findings = examine_volume(quick, config, goal_serial);
    return std::ranges::count(findings, stalled_disk(config).cause, &Finding::cause) == 0;
  };
  if (stalled && !request.quick && std::ranges::count(findings, "fsync", &Finding::check) > 0) {
    if (volume_answers()) {
      ending = fault({.cause = "backups-failing", .next = "findmnt --target " + as_typed(config.backup.dir)},
                     "{} has taken no I/O for {}. etcd is not affected", config.backup.dir,
                     format_duration(longest_disk_wait));
    }
  } else if (stalled) {
    ending = fault(stalled_disk(config),
                   "{} has taken no I/O for {}: it is frozen or suspended, or its disk has failed",
                   config.data.base_dir, format_duration(longest_disk_wait));
  } else if (finished.timed_out) {
    ending = found(Grade::warning, "the data was not all checked in {}. Run `etcd-agent verify`",
                   format_duration(longest_examination));
  } else if (finished.exit.signal != 0 && !runtime.read().wanted()) {
    ending = overtaken_by_stop();
  } else if (const auto result = finished.result("the examination of the volume"); !result) {
    ending = std::unexpected(result.error());
  }
  std::ranges::copy(own(ending), std::back_inserter(findings));
  return findings;
}

Result<> examine_volume_here(const Request& request, std::int64_t goal_serial) {
  const config::Config config = TRY(request.usable_config());
  const control::Runtime runtime(config.site);
  TRY(runtime.create());
  TRY(runtime.note_volume_user(host::this_process()));
  // A stop that came earlier has not seen the note.
  Volume volume{.config = config, .quick = request.quick, .records = runtime.read()};
  if (volume.records.goal.want == policy::Goal::stop && volume.records.goal.serial != goal_serial) {
    return print_findings(completed("volume", "", overtaken_by_stop()));
  }
  TRY(datadir::check_volume(config.data));
  const auto location = datadir::locate(config);
  if (!location) {
    // The disk may be why, and the error does not tell: ext4 gives ENOMEM for some failed reads.
    TRY(run_checks(disk_checks, volume));
    return std::unexpected(location.error());
  }
  volume.location = *location;
  volume.other_etcd = find_other_etcd(config.site, volume.location.data_dir);
  if (const auto& started = volume.records.launch.started; started && volume.records.serving()) {
    const bool suspended = host::sample_activity(volume.records.launch.process.pid).stopped;
    if (auto status = client::Etcd(started->endpoint).status(suspended ? 200ms : 5s)) {
      volume.live = std::move(*status);
    }
  }
  TRY(run_checks(disk_checks, volume));
  return run_checks(data_checks, volume);
}

}  // namespace etcd_agent::doctor
