uses = [module['control'], module['datadir']]
sources = files(
  'certificates.cpp',
  'last_words.cpp',
  'launch.cpp',
  'manager_actions.cpp',
  'preparation.cpp',
  'seating.cpp',
  'unit_hooks.cpp',
)
