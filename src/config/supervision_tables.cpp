#include "tables.hpp"

namespace etcd_agent::config {
namespace {

void read_probe(Reader& in, const std::string& table, Probe& probe) {
  in.read(table + ".delay", probe.delay);
  in.read(table + ".period", probe.period, 10ms);
  in.read(table + ".timeout", probe.timeout, 10ms);
  in.read(table + ".failures", probe.failures, 1);
  in.read(table + ".successes", probe.successes, 1);
  in.read(table + ".http", probe.http);
  in.read_command(table + ".command", probe.command);
  if (!probe.http.empty() && (!probe.http.starts_with('/') || words(probe.http).size() != 1)) {
    in.reject(table + ".http", "must be a path, like \"/health\"");
  }
  if (!probe.http.empty() && !probe.command.empty()) {
    in.reject(table + ".command", "cannot go with http. Remove one");
  }
}

}  // namespace

void read_supervision(Reader& in, Config& config) {
  Probes& probes = config.probes;
  read_probe(in, "probes.startup", probes.startup);
  read_probe(in, "probes.liveness", probes.liveness);
  read_probe(in, "probes.readiness", probes.readiness);
  in.read("probes.hang_after", probes.hang_after, 100ms);
  probes.stall_after = std::max(probes.stall_after, probes.hang_after);
  in.read("probes.stall_after", probes.stall_after, probes.hang_after);

  Restart& restart = config.restart;
  in.choose("restart.policy", restart.policy, {"always", "on-failure", "never"});
  in.choose("restart.owner", restart.owner, {"agent", "manager"});
  in.read("restart.backoff", restart.backoff);
  in.read("restart.max_backoff", restart.max_backoff);
  in.read("restart.budget", restart.budget, 1, 1000);
  in.read("restart.window", restart.window, 100ms);
  in.read_command("restart.command", restart.command);
  in.read_command("restart.before_maintenance", restart.before_maintenance);
  in.read_command("restart.after_maintenance", restart.after_maintenance);
}

}  // namespace etcd_agent::config
