uses = [module['backup']]
sources = files(
  'credentials.cpp',
  'encryption.cpp',
  'environment.cpp',
  'mirror.cpp',
  'plan.cpp',
  'prune.cpp',
  'rclone.cpp',
  'remote.cpp',
  'remote_source.cpp',
  'source.cpp',
  'survey.cpp',
  'workspace.cpp',
)
