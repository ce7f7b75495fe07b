sources = files(
  'env_file_test.cpp',
)
