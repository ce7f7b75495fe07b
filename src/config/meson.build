uses = [module['base'], toml, zlib]
sources = files(
  'accepted.cpp',
  'backup_table.cpp',
  'config.cpp',
  'env_file.cpp',
  'etcd_table.cpp',
  'host_tables.cpp',
  'issuing_table.cpp',
  'outbound_tables.cpp',
  'parameters.cpp',
  'reader.cpp',
  'settings.cpp',
  'supervision_tables.cpp',
  'tls_table.cpp',
  'upkeep_tables.cpp',
)
