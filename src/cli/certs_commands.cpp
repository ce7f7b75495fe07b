// etcd-agent certs init, status and renew: this host's certificates.
#include "certs_commands.hpp"

#include "etcd_agent/base/json.hpp"
#include "etcd_agent/base/units.hpp"
#include "etcd_agent/certs/pki.hpp"
#include "etcd_agent/control/events.hpp"
#include "etcd_agent/operations/trust.hpp"

namespace etcd_agent::cli {
namespace {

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

}  // namespace

void tell_of_certs(const Invocation& invocation, const config::Config& config, const Strings& changes,
                   const std::string& advice) {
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

void add_certs_commands(Commands& commands) {
  commands.group("certs", "Make, show, renew and share certificates");
  commands.add("certs init", "Make a CA and the server, peer and client certificates",
               {.reports = true, .changes = true, .example = "etcd-agent certs init"}, certs_init);
  commands.add("certs status", "Show when each certificate expires, and what is wrong",
               {.reports = true, .example = "etcd-agent certs status"}, certs_status);
  add_certs_renew(commands);

  add_ca_commands(commands);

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
