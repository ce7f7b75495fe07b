uses = [module['config']]
sources = files(
  'backups.cpp',
)
