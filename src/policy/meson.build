uses = [module['config']]
sources = files(
  'backups.cpp',
  'known_bugs.cpp',
  'membership.cpp',
  'probes.cpp',
  'restart.cpp',
  'space.cpp',
  'supervision.cpp',
  'versions.cpp',
)
