sources = files(
  'files_test.cpp',
  'parsing_test.cpp',
)
