sources = files(
  'backups_test.cpp',
  'space_test.cpp',
  'versions_test.cpp',
)
