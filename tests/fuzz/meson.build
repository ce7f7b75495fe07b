# Only clang has libFuzzer; `./dev fuzz` sets up a build with it.
if meson.get_compiler('cpp').get_id() == 'clang'
  # The readers alone, since the whole backup module would bring in most of the others.
  readers = static_library(
    'backup-readers',
    '../../src/backup/block.cpp',
    '../../src/backup/names.cpp',
    '../../src/backup/segment.cpp',
    '../../src/backup/snapshot_revision.cpp',
    dependencies: [module['store'], crypto, zlib, zstd],
    build_by_default: false,
  )
  foreach name : ['bolt', 'segment', 'wal']
    executable(
      name + '-fuzzer',
      name + '_fuzzer.cpp',
      dependencies: [module['store'], crypto, zlib, zstd],
      link_with: readers,
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endforeach
endif
