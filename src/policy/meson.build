uses = [module['config']]
sources = files(
  'backups.cpp',
  'membership.cpp',
  'probes.cpp',
  'restart.cpp',
  'space.cpp',
  'supervision.cpp',
  'versions.cpp',
)
