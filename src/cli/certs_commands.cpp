// etcd-agent certs ...
#include <unistd.h>

#include <array>

#include "command.hpp"
#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/certs/pki.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/operations/restart.hpp"
#include "etcd_agent/operations/trust.hpp"

namespace etcd_agent::cli {
namespace {

void tell_of_certs(const Invocation& invocation, const config::Config& config, const Strings& changes,
                   const std::string& advice = "") {
  Strings text;
  for (const std::string& change : changes) {
    text.push_back((invocation.dry_run ? "would write " : "wrote ") + change);
  }
  if (!invocation.dry_run && !changes.empty() && is_present(config.site.state_dir)) {
    control::record_event(config.site, "certs", join(text, "; "));
  }
  if (changes.empty()) {
    text.emplace_back("nothing to change");
  }
  if (!advice.empty()) {
    text.push_back(advice);
  }
  invocation.print({{"changes", changes},
                    {"dry_run", invocation.dry_run},
                    {"next", advice.empty() ? Json() : Json(advice)}},
                   join(text, "\n"));
}

Result<> certs_init(const Invocation& invocation) {
  const config::Config config = TRY(invocation.config());
  const Strings changes = TRY(certs::init(config, invocation.dry_run));
  const bool secure = std::ranges::any_of(config.etcd.client_urls, &Url::secure);
  tell_of_certs(invocation, config, changes,
                secure ? "" : "etcd uses these once etcd.client_urls begin with https://.");
  return {};
}

Result<> certs_status(Invocation& invocation) {
  const config::Config config = TRY(invocation.config());
  const certs::Survey found = certs::survey(config);
  Strings text;
  const auto row = [&](auto&&... cells) {
    text.push_back(fmt::format("{:<7} {:<21} {:<9} {:<11} {}", cells...));
  };
  if (found.entries.empty()) {
    text.emplace_back(config.tls.client.auto_tls ? "etcd makes its own certificate (auto-TLS)"
                                                 : "no certificates");
  } else {
    row("ROLE", "EXPIRES", "LEFT", "RENEWS", "FILE");
  }
  for (const certs::Entry& entry : found.entries) {
    const Duration left = entry.expires - wall_now();
    row(entry.role, format_time(entry.expires), left > Duration() ? format_duration(left) : "expired",
        entry.renews ? format_time(*entry.renews).substr(0, std::string_view("2000-01-01").size()) : "-",
        one_line(fmt::format("{} ({})", entry.file,
                             entry.names.empty() ? entry.subject : join(entry.names, ", "))));
  }
  if (found.stage != certs::Stage::steady) {
    text.push_back(fmt::format("{}. The next step is `etcd-agent certs rotate {}`",
                               certs::meaning_of(found.stage), certs::step_after(found.stage)));
  }
  Json data = found;
  data["restart_needed"] = operations::runs_on_old_trust(config);
  if (data["restart_needed"]) {
    text.emplace_back("etcd still has the CAs that it started with. Run `etcd-agent restart`");
  }
  for (const certs::Problem& problem : found.problems) {
    const bool serious = problem.severity != certs::Severity::warning;
    text.push_back((serious ? "error: " : "warning: ") + problem.text);
    invocation.exit_code |= serious ? 1 : 0;
  }
  invocation.print(data, join(text, "\n"));
  return {};
}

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
          "from the "
          "old CA, is then locked out.",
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

void add_certs_renew(Commands& commands) {
  const auto renewal = std::make_shared<certs::Renewal>();
  auto& renew = commands.add("certs renew", "Replace the certificates; etcd needs no restart",
                             {.reports = true, .changes = true, .example = "etcd-agent certs renew"},
                             [renewal](const Invocation& invocation) -> Result<> {
                               const config::Config config = TRY(invocation.config());
                               renewal->dry_run = invocation.dry_run;
                               tell_of_certs(invocation, config, TRY(certs::renew(config, *renewal)));
                               return {};
                             });
  renew.add_flag("--due", renewal->only_due,
                 "Only those that are missing, lack a name or are near their end");
  renew.add_flag("--new-keys", renewal->new_keys, "Replace their keys too");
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

void add_certs_commands(Commands& commands) {
  commands.group("certs", "Make, show, renew and share certificates");
  commands.add("certs init", "Make a CA and the server, peer and client certificates",
               {.reports = true, .changes = true, .example = "etcd-agent certs init"}, certs_init);
  commands.add("certs status", "Show when each certificate expires, and what is wrong",
               {.reports = true, .example = "etcd-agent certs status"}, certs_status);
  add_certs_renew(commands);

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

  const auto new_site = std::make_shared<bool>(false);
  commands
      .add("certs prepare", "Make sure that etcd can start on its certificates", {.hidden = true},
           [new_site](const Invocation& invocation) -> Result<> {
             const config::Config config = TRY(invocation.config());
             tell_of_certs(invocation, config, TRY(certs::prepare(config, *new_site)));
             return {};
           })
      .add_flag("--new-site", *new_site);
}

}  // namespace etcd_agent::cli
