sources = files(
  'backups_test.cpp',
)
