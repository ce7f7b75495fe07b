sources = files(
  'pki_test.cpp',
)
