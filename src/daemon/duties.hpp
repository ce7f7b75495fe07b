// Every duty. Each is in the file of its name.
#pragma once

#include "duty.hpp"

namespace etcd_agent::daemon {

using Duties = std::vector<std::unique_ptr<Duty>>;
Duties make_duties(Agent& agent);

std::unique_ptr<Duty> make_backup_duty(Agent& agent);
// Reports on the certificates and renews the agent's own, whether or not etcd runs here.
std::unique_ptr<Duty> make_certs_duty(Agent& agent);
std::unique_ptr<Duty> make_cluster_duty(Agent& agent);
// Keeps DRBD's role, disk, connection and resync in `status`, and their changes in `events`.
std::unique_ptr<Duty> make_drbd_duty(Agent& agent);
// Tells each hook of each change of state, in order. No hook waits for another, and nothing waits for a hook.
std::unique_ptr<Duty> make_hooks_duty(Agent& agent);
std::unique_ptr<Duty> make_http_duty(Agent& agent);
std::unique_ptr<Duty> make_maintenance_duty(Agent& agent);
std::unique_ptr<Duty> make_offsite_duty(Agent& agent);
// Tells whoever provisions this host, once, that etcd serves, or that it has failed for good.
std::unique_ptr<Duty> make_ready_duty(Agent& agent);
// Watches quota, waste and free disk, and runs `etcd-agent defrag` when policy/space says so.
std::unique_ptr<Duty> make_space_duty(Agent& agent);
std::unique_ptr<Duty> make_textfile_duty(Agent& agent);
// Notices when etcd.binary is of another minor version than the etcd that serves. It says so or, with consent
// in advance, runs `etcd-agent upgrade`.
std::unique_ptr<Duty> make_upgrade_duty(Agent& agent);
// Runs `verify` and `backup drill` on their schedules, one at a time and at idle priority.
std::unique_ptr<Duty> make_verify_duty(Agent& agent);

}  // namespace etcd_agent::daemon
