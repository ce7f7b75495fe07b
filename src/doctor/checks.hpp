// To add a check, declare it here and name it in a table: doctor.cpp's or, if it touches the volume,
// volume_child.cpp's.
#pragma once

#include "etcd_agent/client/etcd.hpp"
#include "etcd_agent/control/runtime.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/doctor/doctor.hpp"

namespace etcd_agent::doctor {

// An error is a problem, and no findings means that the check does not apply to this host.
using Findings = Result<std::vector<Finding>>;

inline constexpr Duration time_for_a_check = 10s;
inline constexpr std::string_view silence_words = "etcd does not answer";  // how such a verdict begins

struct Fault {
  std::string cause;  // empty: the check's name
  std::string next;   // empty: the first command that the text names
  Grade grade = Grade::problem;
};

template <class... Args>
Findings fault(const Fault& kind, fmt::format_string<Args...> format, Args&&... args) {
  return std::vector<Finding>{{.grade = kind.grade,
                               .text = fmt::format(format, std::forward<Args>(args)...),
                               .cause = kind.cause,
                               .next = kind.next}};
}

template <class... Args>
Findings found(Grade grade, fmt::format_string<Args...> format, Args&&... args) {
  return fault({.grade = grade}, format, std::forward<Args>(args)...);
}

// For a next command: in quotes only if a shell needs them.
[[nodiscard]] std::string as_typed(const std::string& word);

// Gives each finding its check and, unless it is ok, a cause and a next command.
[[nodiscard]] std::vector<Finding> completed(std::string_view check, std::string_view usual_next,
                                             const Findings& findings);

Findings examine_configuration(const config::Config& config);
Findings examine_binary(const config::Config& config);
Findings examine_release(const config::Config& config);
Findings examine_account(const config::Config& config);
Findings examine_host_files(const config::Config& config);
Findings examine_certificates(const config::Config& config);
Findings examine_password(const config::Config& config);
Findings examine_mount_point(const config::Config& config);
Findings examine_drbd(const config::Config& config);
Findings examine_addresses(const config::Config& config);
Findings examine_etcd(const config::Config& config);
Findings examine_backups(const config::Config& config);
Findings examine_manager(const config::Config& config);
Findings examine_daemon(const config::Config& config);

// Runs the rest in a child, and gives up on it once the disk has stalled.
[[nodiscard]] std::vector<Finding> examine_volume(const Request& request, const config::Config& config,
                                                  std::int64_t goal_serial);
[[nodiscard]] Fault stalled_disk(const config::Config& config);

struct Volume {
  const config::Config& config;
  bool quick = false;
  control::Records records;
  datadir::Location location;
  std::optional<client::Status> live;  // what etcd says, if it serves and answers
  std::optional<pid_t> other_etcd;
};

// A process that has the db open for writing, and is not the agent's.
[[nodiscard]] std::optional<pid_t> find_other_etcd(const config::Site& site, const Path& data_dir);

Findings examine_space(const Volume& volume);
Findings examine_fsync(const Volume& volume);
Findings examine_other_etcds(const Volume& volume);
Findings examine_data(const Volume& volume);

}  // namespace etcd_agent::doctor
