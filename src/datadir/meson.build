uses = [module['flags'], module['store'], module['host']]
sources = files(
  'binary.cpp',
  'layout.cpp',
  'manifest.cpp',
  'memory.cpp',
  'soundness.cpp',
)
