project(
  'etcd-agent',
  'cpp',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: [
    'prefix=/usr',
    'optimization=2',
    'debug=false',
    'cpp_std=none',
    'warning_level=2',
    # Most of a file's compile time is its headers, so a module's files are compiled together.
    'unity=on',
    'unity_size=8',
  ],
)

add_project_arguments(
  '-std=c++23',
  '-Wshadow',
  '-Wno-missing-field-initializers',
  '-ffunction-sections',
  '-fdata-sections',
  '-DETCD_AGENT_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp',
)
if get_option('optimization') not in ['0', 'plain']
  # g++ 12's optimiser raises these falsely, inside std::expected and fmt.
  false_alarms = ['-Wno-maybe-uninitialized', '-Wno-stringop-overflow']
  add_project_arguments(meson.get_compiler('cpp').get_supported_arguments(false_alarms), language: 'cpp')
endif
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

public_headers = include_directories('include')

boost = dependency('boost', version: '>=1.81', include_type: 'system')
cli11 = dependency('CLI11')
crypto = dependency('libcrypto')
curl = dependency('libcurl')
fmt = dependency('fmt')
json = dependency('nlohmann_json')
mount = dependency('mount')
spdlog = dependency('spdlog')
ssl = dependency('openssl', version: '>=3.0')
systemd = dependency('libsystemd')
threads = dependency('threads')
toml = dependency('tomlplusplus')
yaml = dependency('yaml-cpp')
zlib = dependency('zlib')
zstd = dependency('libzstd')

# Each module's meson.build sets `sources` and `uses`; it becomes the dependency module[name].
module = {}
foreach name : [
  'base',
  'config',
  'flags',
  'policy',
  'store',
  'host',
  'client',
  'control',
  'datadir',
  'certs',
  'cluster',
  'backup',
  'offsite',
  'operations',
  'daemon',
  'doctor',
  'cli',
  'service',
]
  subdir('src' / name)
  archive = static_library(name, sources, include_directories: public_headers, dependencies: uses)
  module += {name: declare_dependency(link_with: archive, include_directories: public_headers, dependencies: uses)}
endforeach

agent_program = executable('etcd-agent', 'src/cli/main.cpp', dependencies: module['cli'], install: true)
executable('etcd-agent-service', 'src/service/main.cpp', dependencies: module['service'], install: true)
executable(
  'quick-status',
  'src/service/quick_status.cpp',
  cpp_args: '-fno-exceptions', # so that it does not load libstdc++
  install: true,
  install_dir: 'lib/etcd-agent',
)

subdir('units')
subdir('packaging')
subdir('tests')
