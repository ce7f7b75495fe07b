// Each script finds the command by adding up the words typed so far that lead to one, then offers its words.
#include <fmt/format.h>

#include "reference.hpp"

namespace etcd_agent::cli {
namespace {

// " backup now": with the leading space, each word is added the same way.
std::string command_path(const CommandReference& command) {
  return command.name.empty() ? "" : " " + command.name;
}

std::string every_command_path(const Reference& reference, std::string_view separator) {
  Strings paths;
  for (const CommandReference& command : std::span(reference).subspan(1)) {
    paths.push_back(shell_quote(command_path(command)));
  }
  return join(paths, separator);
}

// What may be typed next, with its summary.
std::vector<std::pair<std::string, std::string>> offers_of(const CommandReference& command) {
  auto offers = command.verbs;
  for (const OptionReference& option : command.options) {
    if (!option.is_positional()) {
      offers.emplace_back(option.names.back(), option.summary);
    }
  }
  return offers;
}

std::string options_with_values(const Reference& reference) {
  Strings names;
  for (const CommandReference& command : reference) {
    for (const OptionReference& option : command.options) {
      if (!option.value.empty() && !contains(names, option.names.back())) {
        names.push_back(option.names.back());
      }
    }
  }
  return join(names, "|");
}

std::string fish_quote(const std::string& text) {
  return "'" + replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'") + "'";
}

}  // namespace

std::string bash_completion(const Reference& reference) {
  std::string cases;
  for (const CommandReference& command : reference) {
    Strings offered;
    for (const auto& [word, summary] : offers_of(command)) {
      offered.push_back(word);
    }
    cases += fmt::format("  {}) offered={} ;;\n", shell_quote(command_path(command)),
                         shell_quote(join(offered, " ")));
  }
  return fmt::format(R"sh(# bash completion for etcd-agent
_etcd_agent() {{
  local word verb='' offered=''
  COMPREPLY=()
  case $3 in {}) return ;; esac
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$verb $word" in {}) verb="$verb $word" ;; esac
  done
  case $verb in
{}  esac
  # After a whole command, a word that is no option is a file.
  [[ $offered == -* && $2 != -* ]] || mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$2")
}}
complete -o default -F _etcd_agent etcd-agent
)sh",
                     options_with_values(reference), every_command_path(reference, "|"), cases);
}

std::string zsh_completion(const Reference& reference) {
  std::string cases;
  for (const CommandReference& command : reference) {
    Strings offered;
    for (const auto& [word, summary] : offers_of(command)) {
      offered.push_back(shell_quote(fmt::format("{}:{}", word, summary)));
    }
    cases += fmt::format("{}) offered=({}) ;;\n", shell_quote(command_path(command)), join(offered, " "));
  }
  return fmt::format(R"sh(#compdef etcd-agent
local word verb='' offered=()
case $words[CURRENT-1] in {}) _files; return ;; esac
for word in "${{(@)words[2,CURRENT-1]}}"; do
  case "$verb $word" in {}) verb="$verb $word" ;; esac
done
case $verb in
{}esac
if [[ $offered[1] == -* && $PREFIX != -* ]]; then _files; else _describe etcd-agent offered; fi
)sh",
                     options_with_values(reference), every_command_path(reference, "|"), cases);
}

std::string fish_completion(const Reference& reference) {
  std::string script = fmt::format(R"sh(# fish completion for etcd-agent
function __etcd_agent_at --argument-names wanted
    set -l verb ''
    for word in (commandline -opc)[2..]
        contains -- "$verb $word" {}; and set verb "$verb $word"
    end
    test "$verb" = "$wanted"
end
)sh",
                                   every_command_path(reference, " "));
  for (const CommandReference& command : reference) {
    const std::string start =
        fmt::format("complete -c etcd-agent -n \"__etcd_agent_at '{}'\"", command_path(command));
    for (const auto& [verb, summary] : command.verbs) {
      script += fmt::format("{} -f -a {} -d {}\n", start, verb, fish_quote(summary));
    }
    for (const OptionReference& option : command.options) {
      if (option.names.back().starts_with("--")) {
        script += fmt::format("{} -l {}{} -d {}\n", start, option.names.back().substr(2),
                              option.value.empty() ? "" : " -r -F", fish_quote(option.summary));
      }
    }
  }
  return script;
}

}  // namespace etcd_agent::cli
