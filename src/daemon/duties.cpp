#include "duties.hpp"

namespace etcd_agent::daemon {

Duties make_duties(Agent& agent) {
  Duties duties;
  duties.push_back(make_cluster_duty(agent));  // first, since it says who takes the backups
  duties.push_back(make_backup_duty(agent));
  duties.push_back(make_space_duty(agent));
  duties.push_back(make_upgrade_duty(agent));
  duties.push_back(make_maintenance_duty(agent));
  duties.push_back(make_verify_duty(agent));
  duties.push_back(make_drbd_duty(agent));
  duties.push_back(make_offsite_duty(agent));
  duties.push_back(make_http_duty(agent));
  duties.push_back(make_textfile_duty(agent));
  duties.push_back(make_certs_duty(agent));
  duties.push_back(make_hooks_duty(agent));
  duties.push_back(make_ready_duty(agent));
  return duties;
}

}  // namespace etcd_agent::daemon
