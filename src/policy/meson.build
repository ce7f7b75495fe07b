uses = [module['config']]
sources = files(
  'backups.cpp',
  'probes.cpp',
  'restart.cpp',
  'space.cpp',
  'supervision.cpp',
  'versions.cpp',
)
