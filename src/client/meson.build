uses = [module['config'], curl]
sources = files(
  'cancellation.cpp',
  'channel.cpp',
  'etcd.cpp',
  'streams.cpp',
  'transfer.cpp',
)
