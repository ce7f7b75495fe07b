uses = [module['base'], toml, zlib]
sources = files(
  'accepted.cpp',
  'backup_table.cpp',
  'config.cpp',
  'env_file.cpp',
  'etcd_table.cpp',
  'host_tables.cpp',
  'reader.cpp',
  'settings.cpp',
  'supervision_tables.cpp',
  'tls_table.cpp',
  'upkeep_tables.cpp',
)
