uses = [module['policy'], module['client'], crypto, threads]
sources = files(
  'changes.cpp',
  'survey.cpp',
)
