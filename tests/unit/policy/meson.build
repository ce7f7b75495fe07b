sources = files(
  'backups_test.cpp',
  'known_bugs_test.cpp',
  'membership_test.cpp',
  'scenarios_test.cpp',
  'simulation_test.cpp',
  'space_test.cpp',
  'versions_test.cpp',
)
