sources = files(
  'gardener_test.cpp',
  'repository_test.cpp',
)
