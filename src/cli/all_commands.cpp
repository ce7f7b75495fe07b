#include "command.hpp"

namespace etcd_agent::cli {

// In the order that --help shows.
void add_all_commands(Commands& commands) {
  add_status_commands(commands);
  add_doctor_command(commands);
  add_lifecycle_commands(commands);
  add_setup_commands(commands);
  add_import_command(commands);
  add_backup_commands(commands);
  add_restore_commands(commands);
  add_verify_commands(commands);
  add_certs_commands(commands);
  add_defrag_command(commands);
  add_member_commands(commands);
  add_upgrade_commands(commands);
  add_clean_command(commands);
  add_reference_commands(commands);
}

}  // namespace etcd_agent::cli
