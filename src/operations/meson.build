uses = [module['control'], module['datadir'], module['certs'], module['cluster'], module['offsite']]
sources = files(
  'adoption.cpp',
  'backup.cpp',
  'check.cpp',
  'defrag.cpp',
  'doctor.cpp',
  'fingerprint.cpp',
  'drill.cpp',
  'host_files.cpp',
  'init.cpp',
  'install.cpp',
  'installer.cpp',
  'private_etcd.cpp',
  'recover.cpp',
  'remedy.cpp',
  'restart.cpp',
  'restore.cpp',
  'members.cpp',
  'restart.cpp',
  'seat.cpp',
  'survey.cpp',
  'trust.cpp',
  'swap.cpp',
  'verify.cpp',
)

fs = import('fs')
root = meson.project_source_root()
configure_file(
  input: 'templates.hpp.in',
  output: 'templates.hpp',
  configuration: {
    'override_file': fs.read(root / 'units/etcd-override.conf.in'),
    'base_unit': fs.read(root / 'units/etcd.service.in'),
    'plain_drop_in': fs.read(root / 'units/etcd-data.conf.in'),
    'init_script': fs.read(root / 'initd/etcd.in'),
  },
)
