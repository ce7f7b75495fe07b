// What the two halves of `etcd-agent certs` share.
#pragma once

#include "command.hpp"

namespace etcd_agent::cli {

// Prints the files that were written, and records them as an event.
void tell_of_certs(const Invocation& invocation, const config::Config& config, const Strings& changes,
                   const std::string& advice = "");

void add_ca_commands(Commands& commands);

}  // namespace etcd_agent::cli
