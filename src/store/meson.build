uses = [module['base']]
sources = files(
  'bolt_reader.cpp',
  'bolt_writer.cpp',
  'crc32c.cpp',
  'data_dir.cpp',
  'database.cpp',
  'file_writer.cpp',
  'snap.cpp',
  'v2_keys.cpp',
  'wal_reader.cpp',
  'wal_writer.cpp',
)
