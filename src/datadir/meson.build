uses = [module['flags'], module['policy'], module['store'], module['host']]
sources = files(
  'binaries.cpp',
  'binary.cpp',
  'data_version.cpp',
  'layout.cpp',
  'manifest.cpp',
  'memory.cpp',
  'quota.cpp',
  'release.cpp',
  'soundness.cpp',
)
