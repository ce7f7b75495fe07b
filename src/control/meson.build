uses = [module['policy'], module['host']]
sources = files(
  'events.cpp',
  'lifecycle.cpp',
  'operation.cpp',
  'record_files.cpp',
  'runtime.cpp',
  'socket.cpp',
  'status.cpp',
)
