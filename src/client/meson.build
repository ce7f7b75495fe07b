uses = [module['config'], curl]
sources = files(
  'cancellation.cpp',
  'channel.cpp',
  'etcd.cpp',
  'outbound.cpp',
  'streams.cpp',
  'transfer.cpp',
)
