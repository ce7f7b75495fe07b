sources = files(
  'core_test.cpp',
  'env_file_test.cpp',
  'provisioning_test.cpp',
  'import_test.cpp',
  'packaged_file_test.cpp',
)
