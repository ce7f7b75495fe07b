# One program for each module, from the files that its folder's meson.build lists.
foreach name : [
  'base',
  'certs',
  'config',
  'flags',
  'policy',
  'host',
  'client',
  'backup',
  'offsite',
  'store',
  'datadir',
]
  subdir(name)
  program = executable(
    name + '-tests',
    sources,
    dependencies: [module[name], gtest, gmock],
    include_directories: '.',
    cpp_args: '-DTESTS_DIR="@0@"'.format(meson.project_source_root() / 'tests'),
    override_options: ['optimization=0'],
    build_by_default: false,
  )
  test(name, program, timeout: 300)
endforeach
