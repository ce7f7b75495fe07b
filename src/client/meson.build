uses = [module['config'], curl]
sources = files(
  'answers.cpp',
  'cancellation.cpp',
  'channel.cpp',
  'etcd.cpp',
  'http.cpp',
  'outbound.cpp',
  'streams.cpp',
  'transfer.cpp',
  'transfer_setup.cpp',
)
