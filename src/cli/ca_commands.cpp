// etcd-agent certs export, import and rotate: sharing and changing the CA.
#include <unistd.h>

#include <array>

#include "certs_commands.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/certs/pki.hpp"
#include "etcd_agent/operations/restart.hpp"
#include "etcd_agent/operations/trust.hpp"

namespace etcd_agent::cli {
namespace {

Result<> certs_export(const Invocation& invocation, const std::string& file) {
  const config::Config config = TRY(invocation.config());
  const std::string text = TRY(certs::export_ca(config));
  if (file == "-") {
    if (::isatty(STDOUT_FILENO) == 1) {
      return fail(
          "this would show the CA's key on the terminal. Name a file, or pipe it to the other controller");
    }
    return invocation.dry_run ? Result<>() : write_all(STDOUT_FILENO, text);
  }
  if (is_present(file)) {
    if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(file))) {
      return fail("{} is not a plain file. Name one, or - for standard output", file);
    }
    if (!invocation.dry_run) {
      TRY(invocation.confirm(fmt::format("This replaces {}.", file)));
    }
  }
  if (!invocation.dry_run) {
    TRY(write_atomically(file, text));
  }
  tell_of_certs(invocation, config, {file + ": the CA and its key"},
                "Run `etcd-agent certs import` with it on the other controller, and then remove it.");
  return {};
}

Result<std::string> read_ca_input(const std::string& file) {
  if (file != "-") {
    return read_file(file, MiB);
  }
  std::string text;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = TRY(read_some(STDIN_FILENO, buffer))) {
    if (text.append(buffer.data(), count).size() > MiB) {
      return fail("standard input is larger than the limit of {}", format_size(MiB));
    }
  }
  return text;
}

Result<> certs_import(const Invocation& invocation, const Strings& files) {
  const config::Config config = TRY(invocation.config());
  std::string text;
  for (const std::string& file : files) {
    text += without_bom(TRY(read_ca_input(file)));
    text += '\n';
  }
  const auto risk = TRY(during(join(files, ", "), certs::import_risk(config, text)));
  if (risk && !invocation.dry_run) {
    TRY(invocation.confirm(*risk));
  }
  const Strings changes = TRY(certs::import_ca(config, text, invocation.dry_run));
  tell_of_certs(invocation, config, changes,
                invocation.dry_run ? risk.value_or("")
                : operations::runs_on_old_trust(config)
                    ? "etcd reads its CAs only when it starts. Run `etcd-agent restart`."
                    : "");
  return {};
}

struct RotationStep {
  certs::Stage to;
  std::string_view consequences;
  std::string_view next;
};

RotationStep rotation_step(const std::string& name) {
  if (name == "begin") {
    return {certs::Stage::begun, "This makes a new CA, and restarts etcd so that it trusts both.",
            "Next: give ca.crt to every client, export and import the CA to the other controller, and run "
            "`etcd-agent certs rotate switch`."};
  }
  if (name == "switch") {
    return {certs::Stage::switched, "",
            "Next: give every client a certificate from the new CA, export and import the CA to the other "
            "controller, and run `etcd-agent certs rotate finish`."};
  }
  return {certs::Stage::steady,
          "This drops the old CA and restarts etcd. A client that has only the old ca.crt, or a certificate "
          "from the old CA, is then locked out.",
          "Next: export and import the CA to the other controller."};
}

Result<> certs_rotate(const Invocation& invocation, const RotationStep& step, bool restart) {
  const config::Config config = TRY(invocation.config());
  Strings changes = TRY(certs::change_ca(config, step.to, true));
  if (step.to == certs::Stage::switched && operations::runs_on_old_trust(config)) {
    return fail(
        "etcd does not trust the new CA yet, because it reads its CAs only when it starts. Run `etcd-agent "
        "restart` first");
  }
  if (invocation.dry_run) {
    tell_of_certs(invocation, config, changes, std::string(step.consequences));
    return {};
  }
  if (!step.consequences.empty()) {
    TRY(invocation.confirm(step.consequences));
  }
  changes = TRY(certs::change_ca(config, step.to, false));
  const bool stale = operations::runs_on_old_trust(config);
  tell_of_certs(invocation, config, changes,
                (stale && !restart ? "Run `etcd-agent restart`. " : "") + std::string(step.next));
  if (stale && restart) {
    return during("the files are in place, but etcd still needs a restart",
                  operations::restart(control::Runtime(config.site), now() + 10min));
  }
  return {};
}

void add_certs_rotate(Commands& commands) {
  const auto step = std::make_shared<std::string>();
  const auto no_restart = std::make_shared<bool>(false);
  auto& rotate = commands.add(
      "certs rotate", "Change the CA in three steps that lock no client out",
      {.reports = true, .changes = true, .risky = true, .example = "etcd-agent certs rotate begin --yes"},
      [step, no_restart](const Invocation& invocation) {
        return certs_rotate(invocation, rotation_step(*step), !*no_restart);
      });
  rotate.add_option("step", *step, "begin: trust both; switch: sign with the new; finish: drop the old")
      ->required()
      ->check(CLI::IsMember({"begin", "switch", "finish"}));
  rotate.add_flag("--no-restart", *no_restart, "Leave etcd's restart for later");
}

}  // namespace

void add_ca_commands(Commands& commands) {
  const auto target = std::make_shared<std::string>();
  commands
      .add("certs export", "Write the CA and its key, for the other controller",
           {.reports = true,
            .changes = true,
            .risky = true,
            .example = "etcd-agent certs export - | ssh controller-1 etcd-agent certs import -"},
           [target](const Invocation& invocation) { return certs_export(invocation, *target); })
      .add_option("file", *target, "Where to, or - for standard output")
      ->required();

  const auto sources = std::make_shared<Strings>();
  commands
      .add("certs import", "Take over a CA, and make this host's certificates from it",
           {.reports = true,
            .changes = true,
            .risky = true,
            .example = "etcd-agent certs import /etc/etcd/ca.crt /etc/etcd/ca.key"},
           [sources](const Invocation& invocation) { return certs_import(invocation, *sources); })
      .add_option("file", *sources, "An export, or a CA's certificate and key in PEM; - is standard input")
      ->required();
  add_certs_rotate(commands);
}

}  // namespace etcd_agent::cli
