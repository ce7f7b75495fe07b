uses = [module['control'], module['datadir'], module['certs'], module['offsite']]
sources = files(
  'backup.cpp',
  'survey.cpp',
)
