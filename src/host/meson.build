uses = [module['base'], boost, mount, systemd, threads]
sources = files(
  'account.cpp',
  'addresses.cpp',
  'changes.cpp',
  'child.cpp',
  'drbd.cpp',
  'journal.cpp',
  'mounts.cpp',
  'process.cpp',
  'spawn.cpp',
  'systemd.cpp',
)
