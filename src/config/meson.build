uses = [module['base'], toml, zlib]
sources = files(
  'accepted.cpp',
  'backup_table.cpp',
  'cluster_table.cpp',
  'config.cpp',
  'env_file.cpp',
  'etcd_table.cpp',
  'host_tables.cpp',
  'http_table.cpp',
  'integrity_tables.cpp',
  'instance.cpp',
  'issuing_table.cpp',
  'offsite_table.cpp',
  'outbound_tables.cpp',
  'parameters.cpp',
  'quoted_words.cpp',
  'reader.cpp',
  'settings.cpp',
  'supervision_tables.cpp',
  'tls_table.cpp',
  'upkeep_tables.cpp',
)

# An archive of its own, so that a program that never imports does not load yaml-cpp.
import_archive = static_library(
  'config-import',
  files(
    'import/cluster.cpp',
    'import/data.cpp',
    'import/draft.cpp',
    'import/import.cpp',
    'import/listeners.cpp',
    'import/other_flags.cpp',
    'import/setup.cpp',
    'import/unit.cpp',
    'import/unit_file.cpp',
    'import/yaml.cpp',
  ),
  include_directories: public_headers,
  dependencies: [module['base'], yaml],
)
uses += declare_dependency(link_with: import_archive)
