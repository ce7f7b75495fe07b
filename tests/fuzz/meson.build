# Only clang has libFuzzer; `./dev fuzz` sets up a build with it.
if meson.get_compiler('cpp').get_id() == 'clang'
  foreach name : ['bolt', 'segment', 'wal']
    executable(
      name + '-fuzzer',
      name + '_fuzzer.cpp',
      dependencies: module['backup'],
      include_directories: '../../src',
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endforeach
endif
