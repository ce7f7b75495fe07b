sources = files(
  'drbd_test.cpp',
)
