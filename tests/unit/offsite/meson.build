sources = files(
  'environment_test.cpp',
  'plan_test.cpp',
)
