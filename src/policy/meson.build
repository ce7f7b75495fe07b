uses = [module['config']]
sources = files(
  'backups.cpp',
  'probes.cpp',
  'restart.cpp',
  'supervision.cpp',
)
