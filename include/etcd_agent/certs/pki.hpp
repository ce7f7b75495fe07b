// Changes to tls.dir. These block: on a lock, on making keys, and on an outside signer.
#pragma once

#include "etcd_agent/certs/survey.hpp"

namespace etcd_agent::certs {

// Each change gives what it did, or under `dry_run` would do, a line for each file.

// Makes whatever is missing, the CA included.
Result<Strings> init(const config::Config& config, bool dry_run);

struct Renewal {
  bool only_due = false;
  bool new_keys = false;
  bool dry_run = false;
};
Result<Strings> renew(const config::Config& config, const Renewal& renewal);

// Before a start: makes what is missing, and fails if etcd could not start on these files. Only a
// `new_site` gets a CA of its own; anywhere else that would lock out the clients of the one it should have.
Result<Strings> prepare(const config::Config& config, bool new_site);

// Moves a CA change on to that stage; Stage::steady ends it.
Result<Strings> change_ca(const config::Config& config, Stage to, bool dry_run);

// The CA with its keys, at whatever stage.
Result<std::string> export_ca(const config::Config& config);
// Who would be locked out by importing `text`, if anyone.
Result<std::optional<std::string>> import_risk(const config::Config& config, std::string_view text);
Result<Strings> import_ca(const config::Config& config, std::string_view text, bool dry_run);

}  // namespace etcd_agent::certs
