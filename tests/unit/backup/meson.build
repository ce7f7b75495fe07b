sources = files(
  'repository_test.cpp',
)
