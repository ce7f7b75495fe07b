uses = [module['policy'], module['store'], module['client'], module['host'], crypto, threads, zlib, zstd]
sources = files(
  'block.cpp',
  'capture.cpp',
  'chain.cpp',
  'check.cpp',
  'continuity.cpp',
  'full.cpp',
  'head.cpp',
  'keeper.cpp',
  'names.cpp',
  'repository.cpp',
  'segment.cpp',
  'snapshot_revision.cpp',
  'take.cpp',
  'upkeep.cpp',
)
