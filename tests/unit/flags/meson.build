sources = files(
  'flags_test.cpp',
)
