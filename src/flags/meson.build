uses = [module['config']]
sources = files(
  'flags.cpp',
  'values.cpp',
)
