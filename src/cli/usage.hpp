// What is said when a command line is wrong.
#pragma once

#include <CLI/CLI.hpp>

namespace etcd_agent::cli {

// The command that parsing reached: `program` itself, a group, or a whole command.
[[nodiscard]] const CLI::App& chosen_command(const CLI::App& program);
// As it is typed, such as "etcd-agent backup now".
[[nodiscard]] std::string full_name(const CLI::App& command);
[[nodiscard]] std::string explain_misuse(const CLI::App& program, const CLI::ParseError& error);

}  // namespace etcd_agent::cli
