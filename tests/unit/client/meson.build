sources = files(
  'transfer_test.cpp',
)
