uses = [module['policy'], module['client'], crypto, threads]
sources = files(
  'changes.cpp',
  'contacts.cpp',
  'founding_id.cpp',
  'rota.cpp',
  'survey.cpp',
  'without_quorum.cpp',
)
