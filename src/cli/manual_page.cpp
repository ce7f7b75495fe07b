#include "etcd_agent/base/version.hpp"
#include "reference.hpp"

namespace etcd_agent::cli {
namespace {

// One line of roff that prints as `text`.
std::string roff(std::string_view text) {
  std::string escaped = replace_all(replace_all(std::string(text), "\\", "\\e"), "-", "\\-");
  escaped = replace_all(replace_all(replace_all(escaped, "'", "\\(aq"), "`", "\\(ga"), "\n", " ");
  return escaped.starts_with('.') ? "\\&" + escaped : escaped;
}

std::string roff_options(const CommandReference& command) {
  std::string text;
  for (const OptionReference& option : command.options) {
    if (command.name.empty() || !contains(option.names, "--help")) {
      text += fmt::format(
          ".TP\n\\f{}{}\\fR{}\n{}\n", option.is_positional() ? 'I' : 'B', roff(join(option.names, ", ")),
          option.value.empty() ? "" : " \\fI" + roff(option.value) + "\\fR", roff(option.summary));
    }
  }
  return text;
}

constexpr std::string_view manual_opening = R"(.SH NAME
etcd\-agent \- keep one etcd member serving, and its data whole
.SH SYNOPSIS
.B etcd\-agent
[\fB\-\-config\fR \fIFILE\fR] \fICOMMAND\fR [\fIOPTION\fR...]
.SH DESCRIPTION
.B etcd\-agent
is the daemon that starts, probes, restarts and backs up etcd, and the commands that an operator gives it.
It never creates an empty database where one existed, and never starts etcd behind an HA manager's back.
.SH OPTIONS
)";

constexpr std::string_view manual_closing = R"(.SH EXIT STATUS
0 on success.
Otherwise not 0, with the cause and the next step on standard error.
.SH FILES
.TP
.I /etc/etcd\-agent/config.toml
The configuration.
.TP
.I /var/lib/etcd\-agent
This host's memory: the accepted configuration, the databases seen, and events.
.TP
.I /var/backups/etcd\-agent
Backups.
.TP
.I /run/etcd\-agent
The control socket, and what is wanted of etcd until the next boot.
.SH SEE ALSO
.BR etcd\-agent\-config (5),
.BR etcd\-agent\-service (8),
and the manual in
.IR /usr/share/doc/etcd\-agent .
)";

}  // namespace

std::string manual_page(const Reference& reference) {
  std::string page =
      fmt::format(".TH ETCD\\-AGENT 8 \"\" \"etcd\\-agent {}\"\n.nh\n.ad l\n{}{}.SH COMMANDS\n",
                  agent_version(), manual_opening, roff_options(reference.front()));
  for (const CommandReference& command : reference) {
    if (command.name.empty() || !command.verbs.empty()) {
      continue;
    }
    page += fmt::format(".SS {}\n{}\n{}", roff(command.name), roff(command.summary), roff_options(command));
    if (!command.example.empty()) {
      page += ".PP\nExample:\n.RS\n.EX\n";
      for (const std::string_view line : lines(command.example)) {
        page += roff(trim(line)) + "\n";
      }
      page += ".EE\n.RE\n";
    }
  }
  return page + std::string(manual_closing);
}

}  // namespace etcd_agent::cli
