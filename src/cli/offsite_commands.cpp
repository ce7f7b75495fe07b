#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/offsite/mirror.hpp"
#include "etcd_agent/offsite/source.hpp"

namespace etcd_agent::cli {
namespace {

std::string describe_mirrored(const offsite::Mirrored& done, bool dry_run) {
  Strings text;
  if (dry_run) {
    for (const auto& name : done.uploaded) text.push_back("would send   " + name);
    for (const auto& name : done.deleted) text.push_back("would delete " + name);
  }
  text.push_back(fmt::format("{} {} ({}) to {}, and {} {} there.", dry_run ? "Would send" : "Sent",
                             count_of(std::ssize(done.uploaded), "file"), format_size(done.uploaded_bytes),
                             done.remote, dry_run ? "delete" : "deleted", done.deleted.size()));
  for (const auto& warning : done.warnings) text.push_back("Warning: " + warning);
  return join(text, "\n");
}

void add_mirror_command(Commands& commands) {
  struct Options {
    std::string only;
    bool trust_memory = false;
  };
  const auto options = std::make_shared<Options>();
  auto& command = commands.add(
      "backup mirror", "Bring backup.remote up to date now",
      {.reports = true, .changes = true, .example = "etcd-agent backup mirror --dry-run"},
      [options](Invocation& call) -> Result<> {
        const auto done = TRY(offsite::mirror(TRY(call.config()), {.changes = options->only != "fulls",
                                                                   .fulls = options->only != "changes",
                                                                   .trust_memory = options->trust_memory,
                                                                   .dry_run = call.dry_run}));
        call.print({{"remote", done.remote},
                    {"uploaded", done.uploaded},
                    {"uploaded_bytes", done.uploaded_bytes},
                    {"deleted", done.deleted},
                    {"revision", done.revision},
                    {"warnings", done.warnings}},
                   describe_mirrored(done, call.dry_run));
        return {};
      });
  command.add_option("--only", options->only, "Send one part; retention goes with the full snapshots")
      ->check(CLI::IsMember({"changes", "fulls"}));
  command.add_flag("--trust-memory", options->trust_memory)->group("");
}

}  // namespace

void add_offsite_commands(Commands& commands) {
  add_mirror_command(commands);
  commands.add("check-remote-empty", "Fail if backup.remote forbids a first database", {.hidden = true},
               [](Invocation& call) -> Result<> {
                 const auto sign = offsite::sign_of_earlier_database(TRY(call.config()));
                 if (sign) return fail("{}", *sign);
                 return {};
               });
}

}  // namespace etcd_agent::cli
