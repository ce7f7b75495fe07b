uses = [module['daemon'], cli11]
sources = files(
  'backup_commands.cpp',
  'offsite_commands.cpp',
  'completions.cpp',
  'import_command.cpp',
  'manual_page.cpp',
  'reference_commands.cpp',
)
