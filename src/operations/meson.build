uses = [module['control'], module['datadir'], module['certs'], module['backup']]
sources = files(
  'backup.cpp',
)
