uses = [module['policy'], module['store'], module['client'], module['host'], crypto, threads, zlib, zstd]
sources = files(
  'block.cpp',
  'chain.cpp',
  'full.cpp',
  'names.cpp',
  'repository.cpp',
  'segment.cpp',
  'snapshot_revision.cpp',
)
