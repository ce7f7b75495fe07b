uses = [module['daemon'], cli11]
sources = files(
  'backup_commands.cpp',
  'offsite_commands.cpp',
)
