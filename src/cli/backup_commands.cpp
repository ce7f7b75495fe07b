// backup now, list and verify, and the two steps that the daemon leaves to a child.
#include <algorithm>

#include "command.hpp"
#include "etcd_agent/backup/check.hpp"
#include "etcd_agent/backup/repository.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/log.hpp"
#include "etcd_agent/offsite/source.hpp"
#include "etcd_agent/operations/backup.hpp"

namespace etcd_agent::cli {
namespace {

Json chain_json(const backup::Chain& chain) {
  return {{"database", chain.identity.database},
          {"generation", chain.identity.generation},
          {"timeline", chain.timeline},
          {"abandoned", chain.abandoned},
          {"full", chain.full.name},
          {"full_bytes", chain.full.stored_bytes},
          {"first_revision", chain.full.revision},
          {"first_time", format_time(chain.full.time)},
          {"last_revision", chain.last_revision()},
          {"last_time", format_time(chain.last_time())}};
}

std::string full_sentence(const backup::Taken& taken) {
  return fmt::format("took a full snapshot at revision {} ({}), because {}", taken.chain.full.revision,
                     format_size(taken.chain.full.stored_bytes), taken.full_reason);
}

Result<> backup_now(const Invocation& invocation, bool full) {
  const auto config = TRY(invocation.config());
  if (invocation.dry_run) {
    invocation.print({{"dry_run", true}, {"dir", config.backup.dir.native()}},
                     fmt::format("would save {}every revision so far to {}",
                                 full ? "a full snapshot and " : "", config.backup.dir));
    return {};
  }
  // With the daemon's upkeep off, a timer that runs this command is the only schedule there is.
  const auto unasked = config.backup.enabled ? backup::TakeFull::if_needed : backup::TakeFull::if_due;
  const auto taken = TRY(operations::back_up(config, full ? backup::TakeFull::always : unasked));
  for (const auto& warning : taken.warnings) log::warning("{}", warning);
  const bool took_full = !taken.full_reason.empty();
  invocation.print(
      {{"revision", taken.revision},
       {"took_full", took_full},
       {"chain", chain_json(taken.chain)},
       {"warnings", taken.warnings}},
      fmt::format("{}backed up to revision {} in {}", took_full ? full_sentence(taken) + "\n" : "",
                  taken.revision, config.backup.dir));
  return {};
}

Result<> list_backups(const Invocation& invocation, backup::Source& source) {
  const auto headless = TRY(source.headless());
  const auto chains = TRY(source.chains());
  // Only a repository on disk has pins and a proof.
  const auto* notes = dynamic_cast<const backup::Repository*>(&source);
  const auto pins = notes != nullptr ? TRY(notes->pins()) : std::vector<backup::Pin>();
  const auto proof = notes != nullptr ? notes->proof() : std::nullopt;
  Json listed = Json::array();
  Strings text;
  const backup::Chain* previous = nullptr;
  for (const auto& chain : chains) {
    if (previous == nullptr || previous->identity != chain.identity) {
      text.push_back(chain.identity.database.empty()
                         ? source.describe()
                         : fmt::format("database {}, generation {}", chain.identity.database,
                                       chain.identity.generation));
      text.push_back(fmt::format("  {:<21} {:>10}  {:<21} {:>10} {:>10}", "FULL SNAPSHOT", "REVISION",
                                 "RESTORES UP TO", "REVISION", "FULL SIZE"));
    } else if (previous->last_revision() + 1 < chain.full.revision) {
      text.push_back(fmt::format("  (revisions {} to {} are not here)", previous->last_revision() + 1,
                                 chain.full.revision - 1));
    }
    Strings labels;
    for (const auto& pin : pins) {
      if (pin.full == chain.full.name) labels.push_back(pin.label);
    }
    listed.push_back(chain_json(chain));
    listed.back()["pins"] = labels;
    text.push_back(fmt::format("  {:<21} {:>10}  {:<21} {:>10} {:>10}{}{}", format_time(chain.full.time),
                               chain.full.revision, format_time(chain.last_time()), chain.last_revision(),
                               format_size(chain.full.stored_bytes), chain.abandoned ? "  abandoned" : "",
                               labels.empty() ? "" : "  pinned: " + join(labels, ", ")));
    previous = &chain;
  }
  Json unusable = Json::array();
  for (const auto& timeline : headless) {
    unusable.push_back({{"timeline", timeline.name}, {"last_revision", timeline.last_revision}});
    text.push_back(fmt::format("timeline {} went up to revision {}, but has no full snapshot here",
                               timeline.name, timeline.last_revision));
  }
  if (!chains.empty()) {
    const Duration age = std::max(wall_now() - chains.back().last_time(), Duration{});
    text.push_back(fmt::format("the newest backup is {} old",
                               format_duration(std::chrono::floor<std::chrono::seconds>(age))));
  }
  Json proved;
  if (proof)
    proved = {{"full", proof->full}, {"revision", proof->revision}, {"time", format_time(proof->time)}};
  if (chains.empty()) {
    text.push_back("no backups in " + source.describe());
  } else if (proof) {
    text.push_back(
        fmt::format("last proved restorable: revision {}, at {}", proof->revision, format_time(proof->time)));
  } else if (notes != nullptr) {
    text.emplace_back("no restore drill has run yet");
  }
  invocation.print(
      {{"source", source.describe()}, {"chains", listed}, {"without_full", unusable}, {"proved", proved}},
      join(text, "\n"));
  return {};
}

Result<> verify_backups(const Invocation& invocation, backup::Source& source) {
  const auto verdicts = TRY(backup::check_source(source));
  if (verdicts.empty()) return fail("there are no backups in {} to verify", source.describe());
  Json listed = Json::array();
  Strings text;
  Strings problems;
  for (const auto& [chain, reaches, problem] : verdicts) {
    listed.push_back(chain_json(chain));
    listed.back()["verified_revision"] = reaches == 0 ? Json() : Json(reaches);
    listed.back()["problem"] = problem.empty() ? Json() : Json(problem);
    text.push_back(fmt::format(
        "{:<8} {}  {}", problem.empty() ? "ok" : "DAMAGED", format_time(chain.full.time),
        reaches == 0 ? fmt::format("revision {} is unusable", chain.full.revision)
                     : fmt::format("revisions {} to {} are sound", chain.full.revision, reaches)));
    if (!problem.empty()) problems.push_back(problem);
  }
  invocation.print({{"source", source.describe()}, {"ok", problems.empty()}, {"chains", listed}},
                   join(text, "\n"));
  if (problems.empty()) return {};
  return fail("{}\nTake a sound backup with `etcd-agent backup now --full`", join(problems, "\n"));
}

// A command that reads the local repository, or what --from names.
void add_backup_reader(Commands& commands, const std::string& name, const std::string& summary,
                       std::string_view example, Result<> (*read)(const Invocation&, backup::Source&)) {
  const auto from = std::make_shared<std::string>();
  commands
      .add(name, summary, {.reports = true, .example = example},
           [from, read](const Invocation& invocation) -> Result<> {
             const auto config = TRY(invocation.config());
             if (!from->empty()) return read(invocation, *TRY(offsite::open_source(config, *from)));
             backup::Repository repository(config.backup.dir);
             return read(invocation, repository);
           })
      .add_option("--from", *from, "A directory or a remote, with our backups or Gardener's")
      ->type_name("PATH");
}

void add_backup_steps(Commands& commands) {
  commands.add("backup upkeep", "Take a full snapshot if one is due, and prune", {.hidden = true},
               [](const Invocation& invocation) -> Result<> {
                 const auto taken =
                     TRY(operations::back_up(TRY(invocation.config()), backup::TakeFull::if_due));
                 auto news = taken.warnings;
                 if (!taken.full_reason.empty()) news.insert(news.begin(), full_sentence(taken));
                 invocation.print({}, join(news, "; "));
                 return {};
               });

  struct Reached {
    backup::Identity identity;
    std::int64_t revision = 0;
  };
  const auto reached = std::make_shared<Reached>();
  auto& record = commands.add("backup record", "Note the last revision backed up in the manifest",
                              {.hidden = true}, [reached](const Invocation& invocation) -> Result<> {
                                return operations::record_backed_up(TRY(invocation.config()),
                                                                    reached->identity, reached->revision);
                              });
  record.add_option("database", reached->identity.database)->required();
  record.add_option("generation", reached->identity.generation)->required();
  record.add_option("revision", reached->revision)->required();
}

}  // namespace

void add_backup_commands(Commands& commands) {
  commands.group("backup", "Take, list, verify and export backups");

  const auto full = std::make_shared<bool>(false);
  commands
      .add("backup now", "Return once every revision so far is backed up",
           {.reports = true, .changes = true, .example = "etcd-agent backup now --full"},
           [full](const Invocation& invocation) { return backup_now(invocation, *full); })
      .add_flag("--full", *full, "Take a full snapshot too");

  add_backup_reader(commands, "backup list", "Show what can be restored", "etcd-agent backup list",
                    list_backups);
  add_backup_reader(commands, "backup verify", "Read every backup through its checksums",
                    "etcd-agent backup verify --from offsite:bucket/site-1", verify_backups);
  add_offsite_commands(commands);
  add_backup_steps(commands);
}

}  // namespace etcd_agent::cli
