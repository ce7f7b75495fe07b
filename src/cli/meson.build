uses = [module['daemon'], cli11]
sources = files(
  'all_commands.cpp',
  'backup_commands.cpp',
  'certs_commands.cpp',
  'command.cpp',
  'completions.cpp',
  'defrag_command.cpp',
  'doctor_command.cpp',
  'import_command.cpp',
  'lifecycle_commands.cpp',
  'manual_page.cpp',
  'member_commands.cpp',
  'offsite_commands.cpp',
  'reference_commands.cpp',
  'restore_commands.cpp',
  'setup_commands.cpp',
  'status_commands.cpp',
)
