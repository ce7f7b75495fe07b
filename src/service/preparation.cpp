#include "preparation.hpp"

#include <unistd.h>

#include <csignal>

#include "certificates.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/datadir/binary.hpp"
#include "etcd_agent/datadir/data_version.hpp"
#include "etcd_agent/datadir/layout.hpp"
#include "etcd_agent/datadir/quota.hpp"
#include "etcd_agent/datadir/release.hpp"
#include "etcd_agent/datadir/soundness.hpp"
#include "etcd_agent/flags/flags.hpp"
#include "etcd_agent/host/child.hpp"
#include "seating.hpp"

namespace etcd_agent::service {
namespace {

using Verdict = datadir::Soundness::Verdict;

// This program cannot read backups, so etcd-agent asks the remote.
Result<> check_remote_is_empty(const config::Config& config) {
  if (!config.offsite.remote) {
    return {};
  }
  const host::Command command{
      .arguments = {host::agent_program(), "--accepted", config.site.state_dir, "check-remote-empty"}};
  TRY(host::output_of(command, 10 * config.offsite.timeout + 1min));
  return {};
}

Result<datadir::Location> locate_or_create(const config::Config& config, const Occasion& occasion) {
  datadir::Location location = TRY(datadir::adopt(config));
  if (location.manifest) {
    return location;
  }
  if (const auto sign = TRY(datadir::sign_of_earlier_database(config))) {
    return fail(
        "there is no database in {}, yet {}. Mount the right volume or run `etcd-agent restore`; "
        "`etcd-agent init` begins anew",
        location.data_dir, *sign);
  }
  if (!occasion.may_create) {
    return fail("there is no database in {}. Run `etcd-agent init` for a new one, or `etcd-agent restore`",
                location.data_dir);
  }
  if (const auto empty = check_remote_is_empty(config); !empty) {
    return fail("there is no database in {}, yet {}. `etcd-agent init` begins anew", location.data_dir,
                replace_all(empty.error().message, "etcd-agent: ", ""));
  }
  return datadir::plan_first_database(config);
}

bool has_consent_to_upgrade(const config::Config& config, std::optional<Version> data_version) {
  const auto target = datadir::inspect_binary(config.etcd.binary, config.site.state_dir);
  return config.upgrade.automatic && target && data_version && target->version > *data_version;
}

void link_this_release(const config::Config& config, const Path& data_dir) {
  if (const auto link = datadir::link_release(config, data_dir); log::if_failed(link) && *link) {
    control::record_event(config.site, "release",
                          fmt::format("{} now leads to the data in {}", **link, data_dir));
  }
}

// Keeps one earlier file, so that a log that nobody rotates stays bounded across restarts.
Result<std::int64_t> prepare_log(const Path& log_file) {
  std::error_code missing;
  const std::uintmax_t size = file_size(log_file, missing);
  if (missing) {
    TRY(make_directories(log_file.parent_path()));
    return 0;
  }
  if (size > 64 * MiB) {
    TRY(rename_durably(log_file, log_file.native() + ".1"));
    return 0;
  }
  return size;
}

Strings environment_for_etcd(const config::Config& config) {
  Strings variables;
  for (const auto& [name, value] : config.service.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::string_view(*entry).find('='));
    if (!config::is_etcd_setting(name) && !config.service.environment.contains(name)) {
      variables.emplace_back(*entry);
    }
  }
  return variables;
}

}  // namespace

Result<Preparation> prepare(const config::Config& config, const Occasion& occasion) {
  if (const auto manifest = TRY(datadir::read_manifest(config.data.base_dir));
      manifest && manifest->intent && !occasion.operation_vouches) {
    return Trouble{fmt::format("this volume has an unfinished {}", manifest->intent->kind)};
  }
  const bool is_member = config.cluster.has_several();
  control::Seat seat;
  if (is_member) {
    // A member needs the cluster's CA even to ask, and one of its own would be no use.
    TRY(prepare_certificates(config, false, occasion.died_starting));
    seat = TRY(take_seat(config, occasion));
    if (!seat.wait.empty()) {
      return Wait{seat.wait};
    }
  }
  const datadir::Location location = TRY(locate_or_create(config, occasion));
  const datadir::Manifest manifest = location.manifest.value_or(datadir::Manifest{});
  const auto depth = occasion.died_starting ? datadir::Depth::thorough : datadir::Depth::quick;
  const datadir::Soundness soundness = TRY(datadir::check_soundness(location.data_dir, depth));
  if (soundness.verdict == Verdict::damaged) {
    return Trouble{fmt::format("the data in {} is damaged: {}", location.data_dir, soundness.problem)};
  }
  if (const auto lack = datadir::shortfall(soundness, manifest); !lack.empty()) {
    if (soundness.lacks_db()) {
      return Trouble{fmt::format("the data in {} is damaged: {}", location.data_dir, lack)};
    }
    // It may have been put there on purpose, so not even repair.allow_loss decides.
    return fail(
        "the data in {0} is behind its backups: {1}. Run `etcd-agent repair` for the later writes or, to "
        "keep this copy, `etcd-agent restore --from {0}/member/snap/db`",
        location.data_dir, lack);
  }
  if (soundness.is_just_restored() && soundness.revision < manifest.backed_up_revision) {
    TRY(datadir::update_manifest(config.data.base_dir,
                                 [](datadir::Manifest& stored) { stored.backed_up_revision = 0; }));
  }
  const bool first_start = soundness.verdict == Verdict::absent;
  if (first_start && (manifest.created || (manifest.member && !is_member))) {
    return Trouble{fmt::format("the data in {} is gone", location.data_dir)};
  }

  const auto data_version = TRY(datadir::data_version(location));
  auto chosen = datadir::choose_binary(config, data_version);
  // With a binary that matches, etcd starts on that, and the daemon upgrades it while it serves.
  if (!chosen && has_consent_to_upgrade(config, data_version)) {
    return Trouble{fmt::format("the data is etcd {}'s, and awaits its upgrade", data_version->series_text()),
                   {"upgrade", "--yes", "--unattended"}};
  }
  const datadir::Binary binary = TRY(std::move(chosen));
  const Strings flags =
      TRY(flags::render(config, {.version = binary.version,
                                 .data_dir = location.data_dir,
                                 .first_start = first_start,
                                 .has_peers = soundness.members > 1,
                                 .joined_cluster = seat.initial_cluster,
                                 .default_quota = datadir::default_quota(config, location.data_dir)}));
  TRY(prepare_certificates(config, first_start, occasion.died_starting));
  if (first_start) {
    TRY(datadir::set_leftovers_aside(location.data_dir));
  }
  TRY(datadir::hand_to_etcd(config, location.data_dir));
  link_this_release(config, location.data_dir);

  control::Started started = control::describe_start(config, binary.path, binary.version, flags);
  started.data_dir = location.data_dir;
  started.database = manifest.identity.uuid;
  started.generation = manifest.identity.generation;
  started.cluster_id = seat.cluster_id;
  if (!started.log_file.empty()) {
    started.log_offset = TRY(prepare_log(started.log_file));
  }
  return Ready{std::move(started)};
}

Result<> exec_etcd(const config::Config& config, const Ready& ready) {
  const control::Started& started = ready.started;
  Strings arguments = started.flags;
  arguments.insert(arguments.begin(), started.binary);
  Strings variables = environment_for_etcd(config);
  const auto account = TRY(datadir::etcd_account(config));
  if (!started.log_file.empty()) {
    const Fd log = TRY(open_file(started.log_file, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0640));
    ::dup2(log.get(), STDOUT_FILENO);
    ::dup2(log.get(), STDERR_FILENO);
  }
  if (account && !host::become(*account)) {
    return fail_errno("cannot become the user {}", config.service.user);
  }
  std::signal(SIGPIPE, SIG_DFL);
  ::execve(started.binary.c_str(), host::c_strings(arguments).data(), host::c_strings(variables).data());
  return fail_errno("cannot run {}", started.binary);
}

}  // namespace etcd_agent::service
