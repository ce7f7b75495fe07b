uses = [module['policy'], module['host']]
sources = files(
  'events.cpp',
  'operation.cpp',
  'record_files.cpp',
  'runner.cpp',
  'runtime.cpp',
  'seat.cpp',
  'socket.cpp',
  'start.cpp',
  'status.cpp',
  'stop.cpp',
)
