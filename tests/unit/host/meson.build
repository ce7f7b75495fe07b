sources = files(
  'child_test.cpp',
  'drbd_test.cpp',
)
