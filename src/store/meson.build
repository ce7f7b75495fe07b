uses = [module['base']]
sources = files(
  'bolt_reader.cpp',
  'bolt_writer.cpp',
  'crc32c.cpp',
  'database.cpp',
  'file_writer.cpp',
  'snap.cpp',
  'wal_reader.cpp',
  'wal_writer.cpp',
  'data_dir.cpp',
)
